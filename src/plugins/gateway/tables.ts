import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** The response cache. */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes, time }) => `
    CREATE TABLE longrein_answers (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, topic ${id},
      expires_at ${time} NOT NULL, payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_answers_topic ON longrein_answers (owner, topic);
    CREATE INDEX longrein_answers_session ON longrein_answers (session);
    CREATE INDEX longrein_answers_expiry ON longrein_answers (expires_at);`,
};

export const tables = [firstTables];
