import type { Migration } from './migration.ts';

/** A free session that waits for its turn, with a new task or with a timer whose time has come. */
export const IS_QUEUED = 'turn IS NOT NULL';
/** Any other session that needs an owner, now or at a time. */
export const IS_TIMED = 'due_at IS NOT NULL AND turn IS NULL';

/**
 * `ticket` is the transaction that queued the session (see `Queue`). `last_priority` is the priority with which its
 * timers queue. `takeovers` counts the owners that it has lost since it last made progress.
 */
export const queue: Migration = {
  name: 'queue',
  script: () => `
    ALTER TABLE longrein_sessions ADD COLUMN ticket bigint NOT NULL DEFAULT 0;
    ALTER TABLE longrein_sessions ADD COLUMN last_priority integer NOT NULL DEFAULT 0;
    ALTER TABLE longrein_sessions ADD COLUMN takeovers integer NOT NULL DEFAULT 0;
    UPDATE longrein_sessions SET priority = NULL, turn = NULL WHERE turn IS NOT NULL AND posted = taken;
    DROP INDEX longrein_sessions_due;
    DROP INDEX longrein_sessions_queue;
    DROP INDEX longrein_sessions_turn;
    DROP INDEX longrein_sessions_holder;
    CREATE INDEX longrein_sessions_holder ON longrein_sessions (holder, due_at) WHERE holder IS NOT NULL;
    CREATE INDEX longrein_sessions_due ON longrein_sessions (tag, due_at) WHERE ${IS_TIMED};
    CREATE INDEX longrein_sessions_queue ON longrein_sessions (priority, tenant, turn, ticket, due_at) WHERE ${IS_QUEUED};
    CREATE INDEX longrein_sessions_turn ON longrein_sessions (owner, priority, turn, ticket) WHERE ${IS_QUEUED};
    CREATE INDEX longrein_sessions_ticket ON longrein_sessions (ticket) WHERE ${IS_QUEUED};`,
};
