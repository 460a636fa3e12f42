// `RUNS=10000 npm test -- test/fleet/chaos` for the full size. Each 2,000 runs meet every fault once.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { KAFKA_JARS, startKafka } from '../support/kafka-server.ts';
import { describeWith } from '../support/needs.ts';
import { findPostgres, startPostgres } from '../support/postgres-server.ts';
import { findRedis, startRedis } from '../support/redis-server.ts';
import { allRuns, eventually, openFleet, tally, writesOf } from './fleet.ts';

const RUNS = Number(process.env.RUNS ?? 500);
const ROUNDS = Math.ceil(RUNS / 2000);
const TAKEOVER_MS = 15_000;

/** Faults that strike the busiest worker or the database, and that return when the fleet has got over them. */
function faultsOf(fleet, workers, postgres) {
  const takeovers = { killed: [], frozen: [] };

  async function strike(signal) {
    const countHeld = () => Promise.all(workers.map(async (worker) => (await worker.held()).length));
    // Not at the tail of a burst, where little is in flight.
    await eventually(async () => Math.max(...(await countHeld())) >= 8, 10_000).catch(() => {});
    const counts = await countHeld();
    const victim = workers[counts.indexOf(Math.max(...counts))];
    victim.child.kill(signal);
    return { victim, atMs: performance.now() };
  }
  async function takenOver({ victim, atMs }, times) {
    if ((await victim.held()).length === 0) return;
    await eventually(async () => (await victim.held()).length === 0);
    times.push(Math.round(performance.now() - atMs));
  }
  const faults = [
    async function kill() {
      const blow = await strike('SIGKILL');
      workers[workers.indexOf(blow.victim)] = fleet.startNode(...blow.victim.args);
      await takenOver(blow, takeovers.killed);
    },
    // To the others this is a death on another machine: only the end of its leases tells.
    async function freezeUntilReplaced() {
      const blow = await strike('SIGSTOP');
      await takenOver(blow, takeovers.frozen);
      blow.victim.child.kill('SIGCONT');
    },
    async function freezeBriefly() {
      const { victim } = await strike('SIGSTOP');
      await sleep(2000);
      victim.child.kill('SIGCONT');
    },
    async function crashPostgres() {
      await strike(0);
      postgres.crash();
      await sleep(1000);
      postgres.start();
    },
  ];
  return { faults, takeovers };
}

describeWith('PostgreSQL, Redis and Kafka', findPostgres() && findRedis() && KAFKA_JARS, 'a fleet in chaos', () => {
  test(`loses and repeats nothing in ${RUNS} runs`, { timeout: ROUNDS * 600_000 }, async () => {
    const [kafka, redis, postgres] = await Promise.all([startKafka(), startRedis(), startPostgres()]);
    onTestFinished(() => Promise.all([kafka.remove(), redis.remove(), postgres.remove()]));
    const fleet = openFleet({ store: postgres.url, redis: redis.url, kafka: kafka.brokers });
    const { harness, order } = await fleet.openClient();
    const workers = [
      fleet.startNode('worker'),
      fleet.startNode('worker'),
      fleet.startNode('worker', '--tag', 'cpu-heavy'),
    ];
    const { faults, takeovers } = faultsOf(fleet, workers, postgres);

    const share = Math.ceil(RUNS / ROUNDS / faults.length);
    for (let round = 0; round < ROUNDS; round++) {
      const restarts = [];
      for (const [index, fault] of faults.entries()) {
        await order(Math.floor(share / 2));
        if (index === 1) restarts.push(kafka.restart());
        if (index % 2 === 0) restarts.push(redis.restart());
        await Promise.all([order(Math.ceil(share / 2)), fault()]);
      }
      await Promise.all(restarts);
    }
    await fleet.atRest();

    const runs = await allRuns(harness);
    const outcomes = tally(
      runs.map(({ status, waits, error }) => [status, ...waits.map(({ kind }) => kind), error?.code].join(' ').trim()),
    );
    const [dispatched, verdicts] = [fleet.noted('dispatched'), fleet.noted('not-happened')];
    const repeated = [...dispatched].filter(([, pids]) => pids.length > 1);
    const logged = tally(fleet.nodes.flatMap(({ output }) => output.stderr.match(/^\S+/gm) ?? []));
    console.log({ outcomes, writes: dispatched.size, verdicts: verdicts.size, repeated, takeovers, logged });

    expect(runs).toHaveLength(share * faults.length * ROUNDS);
    expect(['completed', 'waiting unknown-outcome']).toEqual(expect.arrayContaining(Object.keys(outcomes)));
    const completed = runs.filter(({ status }) => status === 'completed');
    expect(completed.flatMap(({ input }) => writesOf(Number(input))).filter((write) => !dispatched.has(write))).toEqual(
      [],
    );
    expect(repeated.filter(([write, pids]) => pids.length > 1 + (verdicts.get(write)?.length ?? 0))).toEqual([]);
    expect(Math.max(...takeovers.killed, ...takeovers.frozen)).toBeLessThan(TAKEOVER_MS);
    expect(workers.map(({ child }) => child.exitCode ?? child.signalCode)).toEqual([null, null, null]);
    expect(await harness.audit.verify()).toMatchObject({ ok: true, problems: [] });

    const unpublished = new Set();
    for await (const { id } of harness.audit.records()) unpublished.add(id);
    console.log({ auditRecords: unpublished.size });
    const countUnpublished = async () => {
      for (const { id } of await kafka.records()) unpublished.delete(id);
      return unpublished.size;
    };
    await expect.poll(countUnpublished, { timeout: 180_000, interval: 2000 }).toBe(0);
  });
});
