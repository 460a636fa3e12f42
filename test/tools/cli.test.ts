import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';

const TOOLS = `
- name: find_order
  description: Finds one order of the shop by its number.
  input_schema: { type: object, properties: { id: { type: integer, description: The number. } }, required: [id] }
  examples: [{ id: 1 }]
  permissions: orders:read
  sql: { database: ../shop.db, statement: "SELECT item FROM orders WHERE id = :id" }
- name: drop_order
  description: Drops.
  input_schema: { type: object, properties: { customer_id: { type: integer } }, required: [customer_id] }
  effect: write
  approval: true
  permissions: orders:drop
  sql: { database: ../shop.db, statement: "DELETE FROM orders WHERE id = :customer_id" }
`;

const CONFIG = `models: { main: openai/gpt-5-mini }
roles: { clerk: [orders:read], boss: ["orders:*"] }
tools: [./tools]
agents:
  shop: { model: main, instructions: Help., tools: ["*_order"] }
  reader: { model: main, instructions: Help., tools: [find_order] }
`;

function shop() {
  const { cli, folder } = project({ 'longrein.yaml': CONFIG, 'tools/orders.yaml': TOOLS });
  const database = new DatabaseSync(join(folder, 'shop.db'));
  database.exec("CREATE TABLE orders (id, item); INSERT INTO orders VALUES (1, 'tea')");
  database.close();
  const tools = (...words) => cli(['tools', ...words]);
  return { folder, tools, json: async (...words) => JSON.parse((await tools(...words, '--json')).stdout) };
}

const BOSS = ['--user', 'b', '--role', 'boss'];

test('check advises, and prints the least permissions of each agent', async () => {
  const { tools, json } = shop();
  const { code, stdout } = await tools('check', '--strict');
  expect([code, stdout]).toEqual([
    1,
    expect.stringContaining('shop: orders:drop, orders:read\n  reader: orders:read\n'),
  ]);
  expect((await json('check')).advice.map((each) => `${each.tool} ${each.code}`)).toEqual(
    ['thin_description', 'undescribed_argument', 'no_example', 'unbound_identity', 'no_once', 'no_reconcile'].map(
      (it) => `drop_order ${it}`,
    ),
  );
});

test('call prints the result, and its exit code tells a refusal, a wrong call and a wait apart', async () => {
  const { tools } = shop();
  const found = await tools('call', 'find_order', '{"id":1}', ...BOSS);
  expect([found.code, found.stdout]).toEqual([0, expect.stringContaining('"tea"')]);
  expect((await tools('call', 'find_order', '{"id":1}')).code).toBe(1);
  expect((await tools('call', 'find_order', '{id:1}', ...BOSS)).code).toBe(2);
  expect((await tools('call', 'drop_order', '--args', '{"customer_id":1}', ...BOSS)).code).toBe(3);
});

test('probe measures the reads only, and list then shows their tags', async () => {
  const { json } = shop();
  const probes = await json('probe', '--calls', '4', '--concurrency', '2', ...BOSS);
  expect(probes).toMatchObject([{ tool: 'find_order', calls: 4, failures: 0, concurrency: 2 }]);
  expect(await json('list')).toMatchObject([
    { kind: 'sql', tags: probes[0].tags },
    { name: 'drop_order', tags: [] },
  ]);
  expect(await json('list', '--user', 'c', '--role', 'clerk')).toMatchObject([{ name: 'find_order' }]);
  expect(await json('list', '--search', 'drop')).toMatchObject([{ name: 'drop_order' }]);
  expect(Object.keys((await json('openapi')).paths)).toEqual(['/v1/tools/find_order', '/v1/tools/drop_order']);
});

test('check reports what breaks an earlier document', async () => {
  const { folder, tools } = shop();
  writeFileSync(join(folder, 'old.json'), (await tools('openapi')).stdout);
  expect((await tools('check', '--against', 'old.json')).code).toBe(0);
  writeFileSync(
    join(folder, 'tools/orders.yaml'),
    TOOLS.replace('customer_id: { type: integer', 'customer_id: { type: string'),
  );
  const { code, stdout } = await tools('check', '--against', 'old.json');
  expect([code, stdout]).toEqual([
    1,
    expect.stringContaining('drop_order: "customer_id" was integer and is now string.'),
  ]);
  expect((await tools('check', '--against', 'package.json')).code).toBe(2);
});
