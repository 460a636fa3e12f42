// The real command, killed with SIGKILL while it copies.
import { randomBytes } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { expect, test } from 'vitest';
import { isPostgres } from '../../src/kernel/stores/open.ts';
import { openSql } from '../audit/support.ts';
import { ANN, KEY, shop } from '../stored/shop.ts';
import { project } from '../support/cli.ts';
import { openTestHarness } from '../support/harness.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore } from '../support/stores.ts';

const open = async (store, more) => (await openTestHarness(shop(() => {}, { store, ...more }))).harness;

async function site() {
  const { folder, start, cli } = project({ 'longrein.yaml': `{ store: "\${STORE}", key: "${KEY}", erasures: list }` });
  const [store, backup] = [await newSqlite(), join(folder, 'backup')];
  const harness = await open(store, { erasures: join(folder, 'list') });
  await harness.execute({ input: 'refund', user: ANN });
  // So that a copy takes a while.
  const run = await openSql(store);
  for (let n = 0; n < 40; n++) await run('INSERT INTO longrein_settings VALUES (?, ?)', `${n}`, randomBytes(2 ** 20));
  await harness.store.backup(backup);
  await harness.close();
  return { store, backup, start, cli };
}

async function hasBegunToCopy(target: string) {
  if (!isPostgres(target)) return existsSync(`${target}-wal`) && statSync(`${target}-wal`).size > 3 * 2 ** 20;
  const client = new pg.Client(target);
  await client.connect();
  const size = "SELECT pg_total_relation_size(to_regclass('longrein_settings')) AS bytes";
  return (await client.query(size).finally(() => client.end())).rows[0].bytes > 3 * 2 ** 20;
}

async function killWhileCopying({ child, ended }, target: string) {
  while (child.exitCode === null && !(await hasBegunToCopy(target))) await sleep(2);
  child.kill('SIGKILL');
  expect(await ended).toMatchObject({ code: null });
}

onEachStore('a restore that is killed', (newStore) => {
  test('leaves no empty store for a node to serve, and can be run again', { timeout: 120_000 }, async () => {
    const [{ backup, start, cli }, STORE] = [await site(), await newStore()];
    await killWhileCopying(start(['store', 'restore', backup], { STORE }), STORE);
    await expect(open(STORE)).rejects.toMatchObject({ code: 'store_closed' });
    expect(await cli(['store', 'restore', backup], { env: { STORE } })).toMatchObject({ code: 0 });
    expect(await (await open(STORE)).waits.list({ kind: 'review' })).toHaveLength(1);
  });
});

describeWithPostgres('a move that is killed', () => {
  test('leaves both stores closed, and can be run again', { timeout: 120_000 }, async () => {
    const [{ store: STORE, start, cli }, url] = [await site(), await newPostgres()];
    await killWhileCopying(start(['store', 'move', url], { STORE }), url);
    for (const store of [STORE, url]) await expect(open(store)).rejects.toMatchObject({ code: 'store_closed' });
    expect(await cli(['store', 'move', url], { env: { STORE } })).toMatchObject({ code: 0 });
    expect(await (await open(url)).waits.list()).toMatchObject([{ kind: 'approval' }]);
  });
});
