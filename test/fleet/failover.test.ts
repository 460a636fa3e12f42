// `RUNS=10000 npm test -- test/fleet/failover` for the full size.
import { expect, test } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { hasPatroni, startPatroni } from '../support/patroni.ts';
import { allRuns, eventually, openFleet, tally, writesOf } from './fleet.ts';

const RUNS = Number(process.env.RUNS ?? 300);
/** Longer than a lease. */
const SPLIT_MS = 15_000;

describeWith('Patroni, and root', hasPatroni(), 'a fleet on Patroni', () => {
  const title = `takes ${RUNS} runs through splits and failovers, and loses, repeats and holds none`;
  test(title, { timeout: 900_000 + RUNS * 100 }, async () => {
    const cluster = await startPatroni();
    const fleet = openFleet({ store: cluster.localUrl });
    const { harness, order, acknowledged } = await fleet.openClient();
    const hosts = ['worker1', 'worker2'].map(cluster.network.addHost);
    const workers = hosts.map(({ launcher }) => fleet.startNodeOn({ launcher, store: cluster.url }, 'worker'));

    let standbys = 2;
    const faults = [
      async function cutPrimaryOff(old) {
        old.unplug();
        await cluster.primary({ old });
        old.plugIn();
      },
      async function switchPrimaryOff(old) {
        old.switchOff();
        await cluster.primary({ old });
        standbys--;
      },
      function cutWorkerOff() {
        return hosts[0].unplugFor(SPLIT_MS);
      },
    ];
    const share = Math.ceil(RUNS / faults.length);
    const startedAtMs = performance.now();
    const countOpen = async () => (await fleet.query(`SELECT FROM longrein_runs WHERE status <> 'completed'`)).length;
    const waits = {};
    for (const fault of faults) {
      const primary = await cluster.primary({ standbys });
      await order(Math.floor(share / 2));
      const ordered = order(Math.ceil(share / 2));
      await eventually(async () => (await workers[0].held()).length >= 4, 10_000).catch(() => {});
      await Promise.all([ordered, fault(primary)]);
      await fleet.atRest();
      // A worker that was cut off may still be on its way with a result.
      await eventually(async () => (await countOpen().catch(() => 1)) === 0, 90_000).catch(() => {});
      waits[`after ${fault.name}`] = (await fleet.query('SELECT FROM longrein_waits')).length;
    }

    const runs = await allRuns(harness);
    const dispatched = fleet.noted('dispatched');
    const logged = tally(fleet.nodes.flatMap(({ output }) => output.stderr.match(/^\S+/gm) ?? []));
    const seconds = Math.round((performance.now() - startedAtMs) / 1000);
    console.log({ runs: runs.length, writes: dispatched.size, waits, logged, seconds });

    const outcomes = runs.map(({ status, waits: open, error }) =>
      [status, open[0]?.message, error?.code].join(' ').trim(),
    );
    expect(tally(outcomes)).toEqual({ completed: share * faults.length });
    expect(runs.map(({ id }) => id).toSorted()).toEqual([...acknowledged].toSorted());
    expect([...dispatched.keys()].toSorted()).toEqual(runs.flatMap(({ input }) => writesOf(Number(input))).toSorted());
    expect([...dispatched].filter(([, pids]) => pids.length > 1)).toEqual([]);
    // In the suite a starved worker may lose a lease, and so cause a wait that has nothing to do with a failover.
    if (process.env.RUNS) expect(waits['after switchPrimaryOff']).toBe(0);
    expect(logged).not.toHaveProperty('store_went_back');
    expect(workers.map(({ child }) => child.exitCode ?? child.signalCode)).toEqual([null, null]);
    expect(await harness.audit.verify()).toMatchObject({ ok: true, problems: [] });
  });
});
