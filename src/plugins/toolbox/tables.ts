import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** The latest measurement of each probed tool. It holds no arguments and no results, and so belongs to no user. */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_tool_probes (
      tool ${id} PRIMARY KEY, probed_at ${time} NOT NULL, report text NOT NULL
    ) ${keyed};`,
};

export const tables = [firstTables];
