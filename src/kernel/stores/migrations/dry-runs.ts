import type { Migration } from './migration.ts';

/** The runs of evals and forks. Only their sessions' names set them apart, and the store cannot read those. */
export const dryRuns: Migration = {
  name: 'dry-runs',
  script: ({ id, time }) => `
    CREATE TABLE longrein_dry_runs (
      run_id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, created_at ${time} NOT NULL
    );
    CREATE INDEX longrein_dry_runs_created ON longrein_dry_runs (created_at);
    CREATE INDEX longrein_dry_runs_owner ON longrein_dry_runs (owner);
    CREATE INDEX longrein_dry_runs_session ON longrein_dry_runs (session);`,
};
