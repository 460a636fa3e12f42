import type { Clock } from '../../base/clock.ts';
import type { Database, Query } from '../../kernel/stores/database.ts';
import { readSteps } from '../../kernel/stores/migrations.ts';
import { openDatabase } from '../../kernel/stores/open.ts';
import type { Sql } from '../../kernel/stores/sql.ts';

/**
 * The store as a replay sees it: it reads through, and what it writes stays in memory. So a changed prompt file is
 * tried out without being published.
 */
export function overlayOf(real: Database, clock: Clock): Database {
  let opened: Promise<Database> | undefined;
  const scratch = (): Promise<Database> =>
    (opened ??= readSteps(real).then((steps) => openDatabase(':memory:', clock, steps)));
  const query: Query = async <Row>(statement: Sql) => {
    if (!/^\s*SELECT\b/i.test(statement.text)) return (await scratch()).query<Row>(statement);
    const written = await (await opened)?.query<Row>(statement);
    return written?.length ? written : real.query<Row>(statement);
  };
  return {
    dialect: real.dialect,
    query,
    transaction: async (statements) => (await scratch()).transaction(statements),
    append: async (appends) => (await scratch()).append(appends),
    post: async (message) => (await scratch()).post(message),
    tablesWith: (column) => real.tablesWith(column),
    reclaim: async () => {},
    close: async () => (await opened)?.close(),
  };
}
