import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/**
 * One row for each schedule and rule (its cron and time zone), so a changed rule owes nothing for the past. Every
 * firing up to `checked_at` has been decided. `owed_at` is one that was decided for and is not yet known to be a run;
 * `fired_at` is the last that is.
 */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_schedules (
      name ${id} NOT NULL, rule ${id} NOT NULL, checked_at ${time} NOT NULL, owed_at ${time}, fired_at ${time},
      PRIMARY KEY (name, rule)
    ) ${keyed};`,
};

export const tables = [firstTables];
