import { COLUMN_TYPES, type Dialect } from '../../kernel/stores/database.ts';

/**
 * `artifacts` holds files and large values, sealed with their owner's key. `prompt_texts` only grows. `prompts` lists
 * each prompt's versions and says which are in use; its `revision` lets two writers change it without a lock.
 *
 * An artifact with an `object` is in the bucket, and its `payload` is that object's key. `objects` lists what may be in
 * the bucket. Its session is called `home`, so that erasure and retention leave the row until the object is gone.
 */
export function contextTables(dialect: Dialect): string {
  const { id, bytes, time } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_artifacts (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, kind text NOT NULL,
      created_at ${time} NOT NULL, label ${bytes} NOT NULL, payload ${bytes} NOT NULL, object ${id}
    );
    CREATE INDEX longrein_artifacts_owner ON longrein_artifacts (owner, created_at);
    CREATE INDEX longrein_artifacts_session ON longrein_artifacts (session);
    CREATE TABLE longrein_objects (
      name ${id} PRIMARY KEY, artifact ${id} NOT NULL, home ${id} NOT NULL, created_at ${time} NOT NULL
    );
    CREATE INDEX longrein_objects_home ON longrein_objects (home, name);

    CREATE TABLE longrein_prompts (name ${id} PRIMARY KEY, revision integer NOT NULL, payload ${bytes} NOT NULL);
    CREATE TABLE longrein_prompt_texts (id ${id} PRIMARY KEY, payload ${bytes} NOT NULL);`;
}
