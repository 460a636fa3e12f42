import { appendFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { defineWorkflow } from '../../src/index.ts';
import { openTestHarness } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { findPostgres, startPostgres } from '../support/postgres-server.ts';
import { administer, describeWithPostgres, newPostgres, tempFolder } from '../support/stores.ts';

const [ann, bob] = [{ id: 'ann' }, { id: 'bob' }];

function shop(config = {}) {
  const pay = vi.fn(() => 'paid');
  const workflows = [defineWorkflow({ name: 'pay', run: (flow) => flow.step('pay', pay) })];
  async function open(store: string) {
    const { harness, logged } = await openTestHarness({ store, workflows, ...config });
    const order = (user) => harness.submit({ workflow: 'pay', input: {}, user, session: 'chat' });
    const alerts = (code = 'store_went_back') => logged.filter((entry) => entry.code === code);
    return { harness, order, alerts, work: () => harness.work({ until: 'idle' }) };
  }
  return { pay, open };
}

describeWithPostgres('a copied database', () => {
  test('holds its runs once, erases again, and goes on when it is accepted', async () => {
    const { pay, open } = shop({ erasures: tempFolder() });
    const store = await newPostgres();
    const first = await open(store);
    for (const user of [ann, ann, bob]) await first.order(user);
    await first.harness.close();
    const copy = await newPostgres(store);
    await (await open(store)).harness.erase(bob);

    const [a, b] = await Promise.all([open(copy), open(copy)]);
    await a.work();
    expect(pay).not.toHaveBeenCalled();
    expect([...a.alerts(), ...b.alerts()]).toMatchObject([{ message: expect.stringContaining('again: 1 user') }]);
    expect(await a.harness.runs.list({ user: bob })).toEqual([]);
    expect(await a.harness.waits.list()).toMatchObject([{ kind: 'review', user: ann }]);

    await expect(b.harness.as(ann).store.accept()).rejects.toMatchObject({ code: 'forbidden' });
    expect(await b.harness.store.accept()).toEqual({ released: 2 });
    await a.work();
    expect(pay).toHaveBeenCalledTimes(2);
    const actions = (await Array.fromAsync(a.harness.audit.records())).map(({ action }) => action);
    expect(actions).toEqual(expect.arrayContaining(['store.hold', 'store.accept']));
    expect((await a.harness.audit.verify()).problems).toEqual([]);
  });
});

describeWith('PostgreSQL programs', findPostgres(), 'a server that is replaced', () => {
  test('does not take an erasure in a copy of its database for a sign that it has gone back', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const { pay, open } = shop({ erasures: tempFolder() });
    const first = await open(server.url);
    await first.order(ann);
    await first.harness.close();
    await administer('CREATE DATABASE copy TEMPLATE postgres', server.url.replace(/postgres$/, 'template1'));
    const copy = await open(server.url.replace(/postgres$/, 'copy'));
    await copy.harness.erase(ann);
    await copy.harness.close();

    server.crash();
    server.start();
    const live = await open(server.url);
    await live.work();
    expect([pay.mock.calls.length, live.alerts()]).toEqual([1, []]);
  }, 120_000);

  /** A store with one queued task, and a base backup of it. */
  async function withSnapshot() {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const { pay, open } = shop();
    const node = await open(server.url);
    await node.order(ann);
    const [data, snapshot] = [join(server.folder, 'data'), join(server.folder, 'snapshot')];
    server.run('pg_basebackup', '-D', snapshot, '-d', server.url, '--checkpoint=fast', '--no-sync');
    function goBack() {
      server.crash();
      renameSync(data, join(server.folder, 'lost'));
      renameSync(snapshot, data);
    }
    return { server, data, pay, open, node, goBack };
  }

  test('holds nothing after a promotion that lost nothing, and all after one that lost a commit', async () => {
    const { server, data, pay, node, goBack } = await withSnapshot();
    function promote() {
      appendFileSync(join(data, 'standby.signal'), '');
      server.start();
      server.run('pg_ctl', '-s', '-w', 'promote');
    }
    server.crash();
    promote();
    await vi.waitFor(node.work, 20_000);
    expect([pay.mock.calls.length, node.alerts()]).toEqual([1, []]);

    goBack();
    promote();
    await vi.waitFor(node.work, 20_000);
    expect(pay).toHaveBeenCalledOnce();
    expect(node.alerts()).toMatchObject([{ message: expect.stringContaining('lacks a commit') }]);
    expect(await node.harness.waits.list()).toMatchObject([{ kind: 'review' }]);
  }, 120_000);

  test('holds its runs after a point-in-time recovery that no node has seen', async () => {
    const { server, data, pay, open, node, goBack } = await withSnapshot();
    await administer("SELECT pg_create_restore_point('point')", server.url);
    await vi.waitFor(node.work, 20_000);
    await node.harness.close();
    goBack();
    const target = "recovery_target_name = 'point'\nrecovery_target_action = 'promote'\nhot_standby = off";
    appendFileSync(join(data, 'postgresql.auto.conf'), `restore_command = 'cp ../lost/pg_wal/%f %p'\n${target}\n`);
    appendFileSync(join(data, 'recovery.signal'), '');
    server.start();
    await vi.waitFor(() => administer('SELECT', server.url), 20_000);
    const after = await open(server.url);
    await after.work();
    expect(pay).toHaveBeenCalledOnce();
    expect(after.alerts()).toMatchObject([{ message: expect.stringContaining('recovered to point') }]);
  }, 120_000);
});

describeWithPostgres('a node whose clock is two years ahead', () => {
  test('removes nothing and takes no work, until its clock is set', async () => {
    const { pay, open } = shop({ retention: '365d' });
    const store = await newPostgres();
    await (await open(store)).harness.execute({ workflow: 'pay', input: {}, user: bob });
    const { now } = Date;
    const skew = vi.spyOn(Date, 'now').mockImplementation(() => now() + 730 * 86_400_000);
    const { harness, order, work, alerts } = await open(store);
    expect(Math.abs(Date.parse((await order(ann)).createdAt) - now())).toBeLessThan(60_000);
    await work();
    await expect(harness.execute({ workflow: 'pay', input: {} })).rejects.toMatchObject({ code: 'clock_skewed' });
    expect(await harness.store.prune()).toEqual({ journals: 0 });
    expect(alerts('clock_skewed')).toMatchObject([{ message: expect.stringContaining('ahead of') }]);
    expect(pay).toHaveBeenCalledOnce();
    skew.mockRestore();
    await work();
    expect(pay).toHaveBeenCalledTimes(2);
  });
});
