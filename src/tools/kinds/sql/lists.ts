// `pg` writes every list as an SQL array, which a JSON column reads as something else: `[]` would become `{}`.
import type pg from 'pg';

/** Asks the server for the types that it gives to a statement's parameters, and runs nothing. */
function parameterTypes(client: pg.PoolClient, text: string): Promise<number[]> {
  return new Promise((resolve, reject) => {
    let types: number[] = [];
    client.query({
      submit(connection: pg.Connection) {
        connection.once('parameterDescription', ({ dataTypeIDs }: { dataTypeIDs: number[] }) => (types = dataTypeIDs));
        connection.parse({ name: '', text, types: [] }, true);
        connection.describe({ type: 'S', name: '' }, true);
        connection.sync();
      },
      handleRowDescription() {},
      handleError: reject,
      handleReadyForQuery: () => resolve(types),
    });
  });
}

/** A list stays one where the statement wants an SQL array, and is JSON anywhere else. */
export async function bindLists(client: pg.PoolClient, text: string, values: unknown[]): Promise<unknown[]> {
  if (!values.some(Array.isArray)) return values;
  const types = await parameterTypes(client, text);
  const { rows } = await client.query<{ oid: number }>(
    `SELECT oid FROM pg_catalog.pg_type WHERE oid = ANY($1) AND typcategory = 'A'`,
    [types],
  );
  return values.map((value, at) =>
    Array.isArray(value) && !rows.some(({ oid }) => oid === types[at]) ? JSON.stringify(value) : value,
  );
}
