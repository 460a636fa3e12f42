import { COLUMN_TYPES, type Dialect } from '../../kernel/stores/database.ts';

/** The last week's alerts, of all processes. One that is about a user is sealed with their key, and goes with them. */
export function telemetryTables(dialect: Dialect): string {
  const { id, bytes, time } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_raised (
      id ${id} PRIMARY KEY, at ${time} NOT NULL, owner ${id} NOT NULL, session ${id}, key_id ${id} NOT NULL,
      payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_raised_at ON longrein_raised (at);
    CREATE INDEX longrein_raised_session ON longrein_raised (session);`;
}
