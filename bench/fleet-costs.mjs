// What a run costs a fleet, for docs/scaling.md. One process submits and another works, against the mock model of the
// benchmark kit. Usage: node bench/fleet-costs.mjs [RUNS] [STEPS]. With KAFKA_JARS set, the export is measured too.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHarness, defineTool } from 'longrein';
import * as z from 'zod';
import { KAFKA_JARS, startKafka } from '../test/support/kafka-server.ts';
import {
  answerCalls,
  childrenOf,
  cpuMsOf,
  forkWorker,
  KEY,
  ownCpuMs,
  submitAll,
  sum,
  withPostgres,
} from './fleet-parts.mjs';

const KIT = join(import.meta.dirname, '../../shared/peers');
const { prompt, record } = await import(join(KIT, 'workload.mjs'));
const [WARM_UP_RUNS, HELD_RUNS, HELD_MS] = [300, 2000, 12_000];

const open = ({ baseUrl, ...services }) =>
  createHarness({
    ...services,
    key: KEY,
    // A saturated worker finds its tool slow, and says so.
    log: ({ level, message }) => level === 'error' && console.error(message),
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl } },
    tools: [
      defineTool({
        name: 'lookup',
        description: 'Look up a record by key.',
        inputSchema: z.object({ key: z.string() }),
        effect: 'write',
        execute: ({ key }) => record(key),
      }),
    ],
    agents: { main: { model: 'main', instructions: 'Look up records.', tools: ['lookup'] } },
    workflows: [{ name: 'hold', run: (flow) => flow.step('hold', () => new Promise(() => {}), { timeout: '5m' }) }],
  });

const brokerCpuMs = () =>
  sum(
    childrenOf(process.pid).map((pid) => (readFileSync(`/proc/${pid}/comm`, 'utf8') === 'java\n' ? cpuMsOf(pid) : 0)),
  );

const totals = async ({ value, cpuMs }, worker, kafka) => ({
  'worker CPU ms': await worker('cpuMs'),
  'submitter CPU ms': ownCpuMs(),
  'PostgreSQL CPU ms': cpuMs(),
  'broker CPU ms': kafka ? brokerCpuMs() : 0,
  commits: await value('SELECT pg_snapshot_xmax(pg_current_snapshot())::text::float8'),
  'WAL kB': await value(`SELECT (pg_current_wal_lsn() - '0/0')::float8 / 1000`),
  'disk kB': await value('SELECT pg_database_size(current_database())::float8 / 1000'),
  'journal records': await value('SELECT count(*)::int FROM longrein_records'),
});

/** What a run costs for each second in which it waits for a model or a tool: its lease, and the look at its inbox. */
async function measureHolding(postgres, baseUrl) {
  const setting = { store: postgres.url, baseUrl };
  const [client, worker] = [await open(setting), await forkWorker(import.meta.filename)];
  await worker('open', setting);
  await worker('work', HELD_RUNS);
  await submitAll(HELD_RUNS, (input) => client.submit({ workflow: 'hold', input }));
  await postgres.until(HELD_RUNS, 'running');
  await sleep(3000);
  const [before, startMs] = [await totals(postgres, worker), performance.now()];
  await sleep(HELD_MS);
  const after = await totals(postgres, worker);
  const runSeconds = (HELD_RUNS * (performance.now() - startMs)) / 1000;
  await Promise.all([worker('leave'), client.close()]);
  const costs = ['worker CPU ms', 'PostgreSQL CPU ms', 'commits', 'WAL kB'];
  return Object.fromEntries(
    costs.map((what) => [what, Number(((after[what] - before[what]) / runSeconds).toPrecision(2))]),
  );
}

/** Gives the costs of one run. `atOnce` decides how many appends can share a commit. */
async function measure(postgres, { runs, steps, baseUrl, atOnce, kafka }) {
  const { value } = postgres;
  const setting = { store: postgres.url, baseUrl };
  const [client, worker] = [await open(setting), await forkWorker(import.meta.filename)];
  await worker('open', { ...setting, kafka: kafka?.brokers });
  let submitted = 0;
  async function drive(count, concurrency) {
    await worker('work', concurrency);
    const task = () => ({ input: prompt(`r${submitted}`, steps), user: { id: `user-${submitted++ % 100}` } });
    await submitAll(count, () => client.submit(task()));
    await postgres.until(submitted, 'completed');
    const isBehind = `SELECT (SELECT sum(seq) FROM longrein_sessions) > (SELECT coalesce(sum(seq), 0) FROM longrein_export_marks)`;
    while (kafka && (await value(isBehind))) await sleep(250);
  }

  await drive(WARM_UP_RUNS, 64);
  const before = await totals(postgres, worker, kafka);
  await drive(runs, atOnce);
  const costs = Object.entries(await totals(postgres, worker, kafka)).map(([what, total]) => [
    what,
    (total - before[what]) / runs,
  ]);
  const audited = (await Array.fromAsync(client.audit.records())).length;
  const published = kafka ? sum((await kafka.messages()).map((message) => message.value.length)) : 0;
  await Promise.all([worker('leave'), client.close()]);
  return [...costs, ['audit records', audited / submitted], ['Kafka kB, uncompressed', published / 1000 / submitted]];
}

if (process.argv[2] === '--worker') {
  let harness;
  answerCalls({
    open: async (setting) => void (harness = await open(setting)),
    work: (concurrency) => void harness.work({ concurrency }),
    cpuMs: ownCpuMs,
  });
} else {
  const [runs = 1500, steps = 13] = process.argv.slice(2).map(Number);
  const mock = fork(join(KIT, 'mock.mjs'), ['--chunks', '20']);
  const [baseUrl] = await once(mock, 'message');
  const kafka = KAFKA_JARS && (await startKafka());
  const cases = {
    busy: { runs, atOnce: 64 },
    alone: { runs: Math.ceil(runs / 5), atOnce: 1 },
    ...(kafka && { 'busy, with Kafka': { runs, atOnce: 64, kafka } }),
  };
  const [perRun, perRecord] = [{}, {}];
  try {
    console.log('For each second of a run that waits for its model or a tool:');
    console.table(await withPostgres((postgres) => measureHolding(postgres, baseUrl)));
    for (const [name, each] of Object.entries(cases)) {
      const costs = new Map(await withPostgres((postgres) => measure(postgres, { steps, baseUrl, ...each })));
      for (const [what, cost] of costs) {
        (perRun[what] ??= {})[name] = Number(cost.toPrecision(3));
        (perRecord[what] ??= {})[name] = Number((cost / costs.get('audit records')).toPrecision(3));
      }
    }
  } finally {
    mock.disconnect();
    if (kafka) await kafka.remove();
  }
  console.log(`For each run of ${steps} tool calls:`);
  console.table(perRun);
  console.log('For each audit record:');
  console.table(perRecord);
}
