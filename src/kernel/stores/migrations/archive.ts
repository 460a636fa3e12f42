import type { Migration } from './migration.ts';

/**
 * A session's records up to `archived_seq` are in the archive. `archive_parts` says where each stretch of them lies, and
 * holds the key to its content. `archive_objects` lists what may be in the bucket or folder, and when to look whether it
 * is still used.
 *
 * An index on `updated_at` would cost every commit. `idle_since` and `hot_since` stay null while a session is held, so
 * their indexes cost only its release.
 */
export const archive: Migration = {
  name: 'archive',
  script({ dialect, id, bytes, time, keyed }) {
    const updatedAtIf = (condition: string): string =>
      `${time} GENERATED ALWAYS AS (CASE WHEN ${condition} THEN updated_at END) ${dialect === 'postgres' ? 'STORED' : 'VIRTUAL'}`;
    // By default a vacuum waits until a fifth of a table is dead, and then takes long.
    const vacuumEarly = ['records', 'snapshots', 'sessions', 'runs', 'waits', 'effects'].map(
      (table) => `
    ALTER TABLE longrein_${table} SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);`,
    );
    return `
    ALTER TABLE longrein_sessions ADD COLUMN archived_seq integer NOT NULL DEFAULT 0;
    ALTER TABLE longrein_sessions ADD COLUMN idle_since ${updatedAtIf('holder IS NULL')};
    ALTER TABLE longrein_sessions ADD COLUMN hot_since
      ${updatedAtIf("holder IS NULL AND due_at IS NULL AND seq > archived_seq AND name_id <> 'memory'")};
    CREATE INDEX longrein_sessions_idle ON longrein_sessions (idle_since) WHERE idle_since IS NOT NULL;
    CREATE INDEX longrein_sessions_hot ON longrein_sessions (hot_since) WHERE hot_since IS NOT NULL;

    CREATE TABLE longrein_archive_parts (
      seq integer NOT NULL, start integer NOT NULL, size integer NOT NULL, snapshot_seq integer,
      session ${id} NOT NULL, object ${id} NOT NULL, content_key ${bytes}, PRIMARY KEY (session, seq)
    ) ${keyed};
    CREATE INDEX longrein_archive_parts_object ON longrein_archive_parts (object);
    CREATE TABLE longrein_archive_objects (
      name ${id} PRIMARY KEY, check_at ${time} NOT NULL, is_unused integer NOT NULL, created_at ${time} NOT NULL
    ) ${keyed};
    CREATE INDEX longrein_archive_objects_check ON longrein_archive_objects (check_at);${dialect === 'postgres' ? vacuumEarly.join('') : ''}`;
  },
};
