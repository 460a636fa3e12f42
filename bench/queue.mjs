// The queue on PostgreSQL with three worker processes: how soon a task starts, and how fast a backlog drains.
// Usage: node bench/queue.mjs [RUNS] [OTHER]. OTHER is the src/index.ts or the bundle of a revision to measure beside this one.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { answerCalls, forkWorker, KEY, ownCpuMs, submitAll, sum, withPostgres } from './fleet-parts.mjs';

const [WORKERS, SAMPLES, IDLE_MS] = [3, 60, 5000];
const nowMs = () => performance.timeOrigin + performance.now();
const percentile = (list, share) => list.toSorted((a, b) => a - b)[Math.floor(list.length * share)];

async function open({ entry, store }, starts = []) {
  const note = (sentAtMs) => void starts.push({ sentAtMs, atMs: nowMs() });
  const workflows = [{ name: 'note', run: (flow, sentAtMs) => flow.step('note', () => note(sentAtMs)) }];
  return (await import(entry)).createHarness({ store, key: KEY, workflows });
}

async function measure(entry, runs, postgres) {
  const setting = { entry, store: postgres.url };
  const client = await open(setting);
  const submit = (index) => client.submit({ workflow: 'note', input: nowMs(), user: { id: `user-${index % 100}` } });
  const workers = await Promise.all(Array.from({ length: WORKERS }, () => forkWorker(import.meta.filename)));
  const all = async (name) => (await Promise.all(workers.map((call) => call(name, setting)))).flat();
  const cpuMs = async () => sum(await all('cpuMs')) + postgres.cpuMs();

  await submitAll(runs, submit);
  await all('open');
  const [fullCpuMs, fullAtMs] = [await cpuMs(), nowMs()];
  await all('work');
  await postgres.until(runs, 'completed');
  const drainCpuMs = (await cpuMs()) - fullCpuMs;
  const drainMs = Math.max(...(await all('starts')).map(({ atMs }) => atMs)) - fullAtMs;

  await sleep(2000);
  const restCpuMs = await cpuMs();
  await sleep(IDLE_MS);
  const idleCpuMs = (await cpuMs()) - restCpuMs;
  for (let index = 0; index < SAMPLES; index++) await Promise.all([submit(index), sleep(100 + Math.random() * 100)]);
  await postgres.until(runs + SAMPLES, 'completed');
  const waitsMs = (await all('starts')).map(({ sentAtMs, atMs }) => atMs - sentAtMs);
  await Promise.all([all('leave'), client.close()]);
  return {
    'submit to first step, median ms': percentile(waitsMs, 0.5),
    'submit to first step, 95th percentile ms': percentile(waitsMs, 0.95),
    'drained runs per second': (runs * 1000) / drainMs,
    'CPU ms per drained run, with PostgreSQL': drainCpuMs / runs,
    'CPU ms per second of an idle worker, with PostgreSQL': (idleCpuMs * 1000) / IDLE_MS / WORKERS,
  };
}

if (process.argv[2] === '--worker') {
  const starts = [];
  let harness;
  answerCalls({
    open: async (setting) => void (harness = await open(setting, starts)),
    work: () => void harness.work(),
    starts: () => starts.splice(0),
    cpuMs: ownCpuMs,
  });
} else {
  const [runs = 6000, other] = process.argv.slice(2);
  const table = {};
  for (const [name, entry] of Object.entries({ this: 'longrein', ...(other && { other: resolve(other) }) })) {
    const figures = await withPostgres((postgres) => measure(entry, Number(runs), postgres));
    for (const [what, figure] of Object.entries(figures)) (table[what] ??= {})[name] = Number(figure.toFixed(2));
  }
  console.table(table);
}
