import { DatabaseSync, type StatementSync } from 'node:sqlite';
import { systemClock } from '../../../base/clock.ts';
import { addFunctions, sqliteUnavailable } from '../sqlite/database.ts';
import type { Copier, Row } from './copier.ts';

const TABLES = `SELECT t.name, json_group_array(c.name) FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
  WHERE t.type = 'table' AND t.name GLOB 'longrein_*' GROUP BY t.name ORDER BY min(t.rowid)`;

export function sqliteCopier(path: string): Copier {
  const database = new DatabaseSync(path, { timeout: 5000 });
  // A migration may use them.
  addFunctions(database, systemClock);
  // A statement holds its last values until it is collected, so there is one for each table and not for each batch.
  const inserts = new Map<string, StatementSync>();
  async function guarded(work: () => void): Promise<void> {
    try {
      work();
    } catch (error) {
      throw sqliteUnavailable(path, error);
    }
  }

  const copier: Copier = {
    dialect: 'sqlite',
    begin: (mode) => copier.run(mode === 'read' ? 'BEGIN' : 'BEGIN IMMEDIATE'),
    async tables() {
      const rows = await Array.fromAsync(copier.rows(TABLES));
      return new Map(rows.map(([table, columns]) => [String(table), JSON.parse(String(columns)) as string[]]));
    },
    *rows(select) {
      try {
        const statement = database.prepare(select);
        statement.setReturnArrays(true);
        yield* statement.iterate() as Iterable<unknown> as Iterable<Row>;
      } catch (error) {
        throw sqliteUnavailable(path, error);
      }
    },
    run: (statement) => guarded(() => database.exec(statement)),
    insert: (into, rows) =>
      guarded(() => {
        const insert =
          inserts.get(into) ?? database.prepare(`INSERT INTO ${into} VALUES (${rows[0]?.map(() => '?').join()})`);
        inserts.set(into, insert);
        for (const row of rows) insert.run(...row);
      }),
    commit: () => copier.run('COMMIT'),
    close: async () => database.close(),
  };
  return copier;
}
