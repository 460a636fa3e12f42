import { COLUMN_TYPES, type Dialect } from '../database.ts';

/** `feedback` is sealed with the key of the run's user, and goes with them. `evals` holds reports, under a key of their own. */
export function evalsTables(dialect: Dialect): string {
  const { id, bytes, time } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_feedback (
      run_id ${id} NOT NULL, author ${id} NOT NULL, owner ${id} NOT NULL, session ${id} NOT NULL,
      score real NOT NULL, created_at ${time} NOT NULL, payload ${bytes} NOT NULL, PRIMARY KEY (run_id, author)
    );
    CREATE INDEX longrein_feedback_owner ON longrein_feedback (owner);
    CREATE INDEX longrein_feedback_session ON longrein_feedback (session);

    CREATE TABLE longrein_evals (id ${id} PRIMARY KEY, created_at ${time} NOT NULL, payload ${bytes} NOT NULL);`;
}
