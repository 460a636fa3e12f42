import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** `feedback` and `eval_cases` are sealed with their users' keys, and go with them. `evals` holds a report's figures. */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes, time }) => `
    CREATE TABLE longrein_feedback (
      run_id ${id} NOT NULL, author ${id} NOT NULL, owner ${id} NOT NULL, session ${id} NOT NULL,
      score real NOT NULL, created_at ${time} NOT NULL, payload ${bytes} NOT NULL, PRIMARY KEY (run_id, author)
    );
    CREATE INDEX longrein_feedback_owner ON longrein_feedback (owner);
    CREATE INDEX longrein_feedback_session ON longrein_feedback (session);

    CREATE TABLE longrein_evals (id ${id} PRIMARY KEY, created_at ${time} NOT NULL, payload ${bytes} NOT NULL);
    CREATE TABLE longrein_eval_cases (
      report ${id} NOT NULL, position integer NOT NULL, owner ${id} NOT NULL, session ${id}, key_ids text NOT NULL,
      payload ${bytes} NOT NULL, PRIMARY KEY (report, position)
    );
    CREATE INDEX longrein_eval_cases_owner ON longrein_eval_cases (owner);
    CREATE INDEX longrein_eval_cases_session ON longrein_eval_cases (session);`,
};

export const tables = [firstTables];
