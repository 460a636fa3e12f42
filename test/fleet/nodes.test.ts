import pg from 'pg';
import { expect, test } from 'vitest';
import { FORMAT } from '../../src/kernel/stores/migrations.ts';
import { describeWithPostgres, newPostgres } from '../support/stores.ts';
import { eventually, openFleet, writesOf } from './fleet.ts';

const MIGRATION_LOCK = 0x6c6f6e67;

const listeners = async ({ query }) =>
  (
    await query(
      `SELECT FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE '%LISTEN%' AND pid <> pg_backend_pid()`,
    )
  ).length;

async function leaves({ child, ended }) {
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
}

describeWithPostgres('processes', () => {
  test('start and migrate at once, and the tagged one takes its tool', { timeout: 300_000 }, async () => {
    const store = await newPostgres();
    const fleet = openFleet({ store });
    // All of them have found the store empty before any may go on.
    const gate = new pg.Client(store);
    await gate.connect();
    await gate.query('SELECT pg_advisory_lock($1)', [MIGRATION_LOCK]);
    const heavy = fleet.startNode('serve', '--port', '0', '--tag', 'cpu-heavy');
    fleet.startNode('worker');
    fleet.startNode('worker');
    const waiters = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
    await eventually(async () => (await fleet.query(waiters)).length === 3).finally(() => gate.end());
    await eventually(async () => (await listeners(fleet)) === 3);
    // A worker registry is trusted for a second and a half.
    await new Promise((resolve) => setTimeout(resolve, 1500));

    const { harness, order } = await fleet.openClient();
    await order(100);
    await fleet.atRest();
    expect(await harness.runs.list({ status: 'completed', limit: 200 })).toHaveLength(100);
    const renderers = [...fleet.noted('dispatched')].flatMap(([write, pids]) =>
      write.startsWith('render') ? pids : [],
    );
    expect(renderers).toEqual(Array(10).fill(heavy.child.pid));
    expect(await fleet.query('TABLE longrein_format')).toEqual([{ version: FORMAT }]);
    for (const node of fleet.nodes.toReversed()) await leaves(node);
  });

  test('are replaced one by one under load, and no run notices', { timeout: 300_000 }, async () => {
    const fleet = openFleet({ store: await newPostgres() });
    const { harness, order } = await fleet.openClient();
    const old = [fleet.startNode('worker'), fleet.startNode('serve', '--port', '0'), fleet.startNode('worker')];
    let orders = 0;
    for (const node of old) {
      await eventually(async () => (await listeners(fleet)) === 3);
      await eventually(async () => {
        await order(20);
        orders += 20;
        return (await node.held()).length > 0;
      });
      await leaves(node);
      expect(await node.held()).toEqual([]);
      fleet.startNode(...node.args);
    }
    await fleet.atRest();

    expect(await fleet.query('SELECT status, count(*)::int FROM longrein_runs GROUP BY 1')).toEqual([
      { status: 'completed', count: orders },
    ]);
    const once = Array.from({ length: orders }, (_, each) =>
      writesOf(each).map((write) => [write, [expect.any(Number)]]),
    );
    expect(Object.fromEntries(fleet.noted('dispatched'))).toEqual(Object.fromEntries(once.flat()));
    expect((await harness.audit.verify()).ok).toBe(true);
  });
});
