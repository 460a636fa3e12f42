import { COLUMN_TYPES, type Dialect } from '../../kernel/stores/database.ts';

/** The latest measurement of each probed tool. It holds no arguments and no results, and so belongs to no user. */
export function toolboxTables(dialect: Dialect): string {
  const { id, time, keyed } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_tool_probes (
      tool ${id} PRIMARY KEY, probed_at ${time} NOT NULL, report text NOT NULL
    ) ${keyed};`;
}
