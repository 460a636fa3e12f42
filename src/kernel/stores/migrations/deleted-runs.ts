import type { Migration } from './migration.ts';

/** What stays of a deleted chat's runs, so that their idempotency keys stay used: a sealed view without any words. */
export const deletedRuns: Migration = {
  name: 'deleted-runs',
  script: ({ id, bytes }) => `
    CREATE TABLE longrein_deleted_runs (
      id ${id} PRIMARY KEY, session ${id} NOT NULL, owner ${id} NOT NULL, key_id ${id} NOT NULL, view ${bytes} NOT NULL
    );
    CREATE INDEX longrein_deleted_runs_session ON longrein_deleted_runs (session);
    CREATE INDEX longrein_deleted_runs_owner ON longrein_deleted_runs (owner);`,
};
