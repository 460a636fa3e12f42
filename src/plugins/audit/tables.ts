import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** `refusals` counts by the minute, and `alerts` says when each was last raised, for all processes together. */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_refusals (
      kind ${id} NOT NULL, minute integer NOT NULL, owner ${id} NOT NULL, count integer NOT NULL,
      PRIMARY KEY (kind, minute, owner)
    ) ${keyed};
    CREATE INDEX longrein_refusals_owner ON longrein_refusals (owner, minute);
    CREATE TABLE longrein_alerts (id ${id} PRIMARY KEY, at ${time} NOT NULL) ${keyed};`,
};

export const tables = [firstTables];
