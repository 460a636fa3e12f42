import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/**
 * `artifacts` holds files and large values, sealed with their owner's key. An artifact with an `object` is in the
 * bucket, and its `payload` is that object's key. `objects` lists what may be in the bucket. Its session is called
 * `home`, so that erasure and retention leave the row until the object is gone.
 */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes, time }) => `
    CREATE TABLE longrein_artifacts (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, kind text NOT NULL,
      created_at ${time} NOT NULL, label ${bytes} NOT NULL, payload ${bytes} NOT NULL, object ${id}
    );
    CREATE INDEX longrein_artifacts_owner ON longrein_artifacts (owner, created_at);
    CREATE INDEX longrein_artifacts_session ON longrein_artifacts (session);
    CREATE TABLE longrein_objects (
      name ${id} PRIMARY KEY, artifact ${id} NOT NULL, home ${id} NOT NULL, created_at ${time} NOT NULL
    );
    CREATE INDEX longrein_objects_home ON longrein_objects (home, name);`,
};

export const tables = [firstTables];
