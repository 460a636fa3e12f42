import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** The last week's alerts, of all processes. One that is about a user is sealed with their key, and goes with them. */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes, time }) => `
    CREATE TABLE longrein_raised (
      id ${id} PRIMARY KEY, at ${time} NOT NULL, owner ${id} NOT NULL, session ${id}, key_id ${id} NOT NULL,
      payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_raised_at ON longrein_raised (at);
    CREATE INDEX longrein_raised_session ON longrein_raised (session);`,
};

export const tables = [firstTables];
