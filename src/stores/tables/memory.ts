import { COLUMN_TYPES, type Dialect } from '../database.ts';

/**
 * `memories` has a sealed row for each version, with its sealed vector; `origin` is the session that it came from.
 * In `memory_heads`, `token` changes with each write and `epoch` with each deletion, which tells other processes what
 * to read again. `memory_jobs` holds the turns that are still to be learned from.
 */
export function memoryTables(dialect: Dialect): string {
  const { id, bytes, time, keyed } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_memories (
      owner ${id} NOT NULL, seq integer NOT NULL, id ${id} NOT NULL, origin ${id}, expires_at ${time},
      payload ${bytes} NOT NULL, embedder ${id}, vector ${bytes}, PRIMARY KEY (owner, seq)
    );
    CREATE INDEX longrein_memories_id ON longrein_memories (id);
    CREATE INDEX longrein_memories_origin ON longrein_memories (origin) WHERE origin IS NOT NULL;
    CREATE INDEX longrein_memories_expiry ON longrein_memories (expires_at) WHERE expires_at IS NOT NULL;
    CREATE TABLE longrein_memory_heads (
      owner ${id} PRIMARY KEY, seq integer NOT NULL, token ${id} NOT NULL, epoch ${id} NOT NULL
    ) ${keyed};
    CREATE TABLE longrein_memory_jobs (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, due_at ${time} NOT NULL,
      tries integer NOT NULL, payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_memory_jobs_due ON longrein_memory_jobs (due_at);`;
}
