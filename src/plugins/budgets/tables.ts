import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/**
 * One row for each budget's account and period, in billionths of a dollar. `used` includes `held`, the worst cases of
 * calls in flight, so a call that a crash cuts off stays counted.
 */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_spending (
      account ${id} NOT NULL, period ${id} NOT NULL, owner ${id},
      used double precision NOT NULL, held double precision NOT NULL, held_at ${time} NOT NULL,
      PRIMARY KEY (account, period)
    ) ${keyed};`,
};

export const tables = [firstTables];
