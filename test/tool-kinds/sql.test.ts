import { existsSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import pg from 'pg';
import { expect, test } from 'vitest';
import { openTestHarness } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore } from '../support/stores.ts';
import { runCall, schemaOf } from './service.ts';

const SETUP = `CREATE TABLE orders (id bigint PRIMARY KEY, code text, total integer CHECK (total >= 0));
  INSERT INTO orders VALUES (1, '17', 10), (2, 'b', 20), (9007199254740993, 'c', 30)`;
const ENDLESS = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)';

async function fill(database: string, script = SETUP) {
  if (database.startsWith('postgres')) {
    const client = new pg.Client(database);
    await client.connect();
    await client.query(script).finally(() => client.end());
  } else {
    const file = new DatabaseSync(database);
    file.exec(script);
    file.close();
  }
  return database;
}

const declare = (name, sql, more = {}) => ({
  name,
  description: name,
  inputSchema: schemaOf({ a: {}, b: {} }),
  sql,
  ...more,
});

onEachStore('sql tools', (newDatabase) => {
  async function open(statement, sql = {}, more = {}) {
    const database = await fill(await newDatabase());
    const totals = declare('totals', { database, statement: 'SELECT total FROM orders ORDER BY id' });
    const { harness } = await openTestHarness({
      tools: [declare('it', { database, statement, ...sql }, more), totals],
      retry: { attempts: 0 },
    });
    return {
      harness,
      call: (args = {}) => harness.tools.call('it', args),
      totals: async () => (await harness.tools.call('totals', {})).rows.map(({ total }) => total),
    };
  }

  test('arguments are parameters, and a colon in a string or a comment is not one', async () => {
    const { call } = await open("SELECT id, ':b; it''s' AS note FROM orders /* :c */ WHERE code = :a -- :d");
    expect(await call({ a: 17 })).toEqual({ rows: [{ id: 1, note: ":b; it's" }] });
    expect(await call({ a: "x' OR '1'='1" })).toEqual({ rows: [] });
    expect(await call()).toEqual({ rows: [] });
  });

  test('a long id keeps its digits, and two columns of one name are both kept', async () => {
    const { call } = await open("SELECT id, total AS id FROM orders WHERE code = 'c'");
    expect(await call()).toEqual({ rows: [{ id: '9007199254740993', id_2: 30 }] });
  });

  test('the row cap stops the query, and says so only when it cut', async () => {
    const endless = await open(`${ENDLESS} SELECT i FROM n`, { maxRows: 2 });
    expect(await endless.call()).toEqual({
      truncated: true,
      note: expect.stringContaining('first 2'),
      rows: [{ i: 1 }, { i: 2 }],
    });
    expect(await (await open('SELECT code FROM orders', { maxRows: 3 })).call()).not.toHaveProperty('truncated');
  });

  test('a tool that is declared a read cannot write', async () => {
    const { call, totals } = await open('DELETE FROM orders', {}, { effect: 'read' });
    await expect(call()).rejects.toThrow('effect: write');
    expect(await totals()).toEqual([10, 20, 30]);
  });

  test("a write's statements happen together or not at all", async () => {
    const { harness, call, totals } = await open([
      'UPDATE orders SET total = total + :a WHERE id = 2',
      'UPDATE orders SET total = total - :a WHERE id = 1 RETURNING total;',
    ]);
    expect((await harness.tools.list({})).map(({ effect }) => effect)).toEqual(['write', 'read']);
    expect(await call({ a: 4 })).toEqual({ changed: 2, rows: [{ total: 6 }] });
    await expect(call({ a: 7 })).rejects.toThrow(/check constraint/i);
    expect(await totals()).toEqual([6, 24, 30]);
  });

  test('an endless query holds up no other call, and ends at its deadline', async () => {
    const { call, totals } = await open(`${ENDLESS} SELECT count(*) FROM n`, {}, { timeout: '1s' });
    const endless = expect(call()).rejects.toThrow(/timeout|within 1 s/);
    expect(await totals()).toEqual([10, 20, 30]);
    await endless;
    expect(await Promise.all(Array.from({ length: 12 }, totals))).toEqual(Array(12).fill([10, 20, 30]));
  });
});

test('a missing SQLite file is named, and not created', async () => {
  const database = await newSqlite();
  const { told } = await runCall([declare('it', { database, statement: 'DELETE FROM orders' })], 'it');
  expect([told, existsSync(database)]).toEqual([expect.stringContaining('there is no file'), false]);
});

test('a write to a PostgreSQL server that is down did not happen', async () => {
  const database = `postgres://u:hunter2@127.0.0.1:${await freePort()}/shop`;
  const { told } = await runCall([declare('it', { database, statement: 'DELETE FROM orders' })], 'it');
  expect(told).toMatch(/^(?!.*hunter2).*ECONNREFUSED/s);
});

describeWithPostgres('PostgreSQL', () => {
  test('dates and decimals come as they are stored, and casts and lists work', async () => {
    const statement = `SELECT '2030-01-31'::date AS day, '2030-01-31 09:00'::timestamp AS at, 0.10::numeric AS price,
      $x$:b$x$ AS quoted, E'\\':b' AS escaped, 2 = ANY(:a) AS found`;
    const { told } = await runCall([declare('it', { database: await newPostgres(), statement })], 'it', { a: [1, 2] });
    expect(JSON.parse(told).rows).toEqual([
      { day: '2030-01-31', at: '2030-01-31T09:00:00', price: '0.10', quoted: ':b', escaped: "':b", found: true },
    ]);
  });

  test('a list is JSON where the statement wants JSON, and an array where it wants one', async () => {
    const database = await newPostgres();
    for (const a of [[], [{ sku: 'A' }, ['b']]]) {
      const { told } = await runCall([declare('it', { database, statement: 'SELECT :a::jsonb AS a' })], 'it', { a });
      expect(JSON.parse(told).rows).toEqual([{ a }]);
    }
    const { told } = await runCall([declare('it', { database, statement: 'SELECT :a FROM nowhere' })], 'it', { a: [] });
    expect(told).toContain('"nowhere" does not exist');
  });

  test('a 64-bit id inside JSON keeps its digits', async () => {
    const statement = 'SELECT json_agg(id) AS ids, jsonb_agg(id) AS again, array_agg(to_jsonb(id)) AS list FROM orders';
    const { told } = await runCall([declare('it', { database: await fill(await newPostgres()), statement })], 'it');
    const ids = [1, 2, '9007199254740993'];
    expect(JSON.parse(told).rows).toEqual([{ ids, again: ids, list: ids }]);
  });

  test('a connection lost during the commit is an unknown outcome', async () => {
    const database = await fill(
      await newPostgres(),
      `${SETUP}; CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(1); RETURN NULL; END';
      CREATE CONSTRAINT TRIGGER late AFTER DELETE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up()`,
    );
    const { waits } = await runCall([declare('it', { database, statement: 'DELETE FROM orders' })], 'it');
    expect(waits).toEqual(['unknown-outcome']);
  });
});

test.for([
  ['SELECT :aa', 'Did you mean "a"'],
  ['SELECT ?', 'as :name'],
  ["SELECT '{a}'", 'as :name'],
  ['COMMIT; DELETE FROM orders', 'transaction'],
  ['-- nothing', 'no statement'],
])('the statement %j is refused', async ([statement, message]) => {
  await expect(openTestHarness({ tools: [declare('it', { database: 'shop.db', statement })] })).rejects.toThrow(
    message,
  );
});
