import type { Migration } from '../../kernel/plugin/public.ts';

/**
 * `threads` says where a session's replies go. `queue` is the inbox and the outbox: the items of a `lane` are worked on
 * one at a time, by `position`. A `done` item has no body, and stays for a while to tell a duplicate. `receipt` is the
 * pseudonym of the platform's id for a post. Bodies are sealed with their user's key. `restores` says when the store
 * went back: whatever is older may have been dealt with in the time that was lost.
 */
const channels: Migration = {
  name: 'channels',
  script: ({ id, bytes, time }) => `
    CREATE TABLE longrein_channel_threads (
      session ${id} PRIMARY KEY, owner ${id} NOT NULL, key_id ${id} NOT NULL, body ${bytes} NOT NULL
    );
    CREATE INDEX longrein_channel_threads_owner ON longrein_channel_threads (owner);
    CREATE TABLE longrein_channel_queue (
      id ${id} PRIMARY KEY, channel ${id} NOT NULL, lane ${id} NOT NULL, position ${time} NOT NULL,
      owner ${id} NOT NULL, session ${id} NOT NULL, key_id ${id} NOT NULL, body ${bytes}, receipt ${id},
      state ${id} NOT NULL, tries integer NOT NULL, due_at ${time} NOT NULL, created_at ${time} NOT NULL
    );
    CREATE INDEX longrein_channel_queue_due ON longrein_channel_queue (due_at) WHERE state <> 'done';
    CREATE INDEX longrein_channel_queue_open ON longrein_channel_queue (lane, position, id) WHERE state <> 'done';
    CREATE INDEX longrein_channel_queue_lane ON longrein_channel_queue (lane, position);
    CREATE INDEX longrein_channel_queue_owner ON longrein_channel_queue (owner);
    CREATE INDEX longrein_channel_queue_session ON longrein_channel_queue (session);
    CREATE TABLE longrein_channel_restores (restored_at ${time} PRIMARY KEY, backup_at ${id} NOT NULL);`,
};

export const tables = [channels];
