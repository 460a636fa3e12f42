import type { Migration } from '../../kernel/stores/migrations/migration.ts';
import { forgottenTurns } from './forgotten-turns.ts';
import { oldExpiries } from './old-expiries.ts';

/**
 * The versions themselves are records in their owner's journal. `memories` has a row for each, with its sealed vector:
 * `origin` is the session that it came from, and `is_hot` marks the session tier. `memory_page_index` has the sealed
 * search index of each full page of them. `memory_graphs` says how far Neo4j has followed each journal, and outlives an
 * erasure so that Neo4j learns of it. `memory_jobs` holds the turns that are still to be learned from.
 */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes, time, keyed }) => `
    CREATE TABLE longrein_memories (
      owner ${id} NOT NULL, seq integer NOT NULL, id ${id} NOT NULL, origin ${id}, is_hot integer NOT NULL,
      recorded_at ${time} NOT NULL, expires_at ${time}, vector ${bytes}, PRIMARY KEY (owner, seq)
    );
    CREATE INDEX longrein_memories_id ON longrein_memories (id);
    CREATE INDEX longrein_memories_origin ON longrein_memories (origin) WHERE origin IS NOT NULL;
    CREATE INDEX longrein_memories_expiry ON longrein_memories (expires_at) WHERE expires_at IS NOT NULL;
    CREATE TABLE longrein_memory_page_index (
      owner ${id} NOT NULL, number integer NOT NULL, part ${id} NOT NULL, payload ${bytes} NOT NULL,
      PRIMARY KEY (owner, number, part)
    );
    CREATE TABLE longrein_memory_graphs (journal ${id} PRIMARY KEY, seq integer NOT NULL) ${keyed};
    CREATE TABLE longrein_memory_jobs (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, due_at ${time} NOT NULL,
      tries integer NOT NULL, payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_memory_jobs_due ON longrein_memory_jobs (due_at);`,
};

export const tables = [firstTables, forgottenTurns, oldExpiries];
