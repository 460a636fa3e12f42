// One tenant sends the largest inputs that are allowed as fast as it can. How much slower are another tenant's runs?
// The worker, the noisy sender and the quiet sender are a process each. A quiet run is three steps of STEP_MS, which
// stand for calls to a model or a service, and is timed from its submission to its end. RUNS=300 STEP_MS=200 by default.
import { randomBytes } from 'node:crypto';
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHarness, defineWorkflow } from 'longrein';
import { answerCalls, forkWorker, KEY, withPostgres } from './fleet-parts.mjs';

const RUNS = Number(process.env.RUNS ?? 300);
const STEP_MS = Number(process.env.STEP_MS ?? 200);
const INPUT_CHARS = 16 * 2 ** 20 - 1024;

const workflows = [
  defineWorkflow({ name: 'noisy', run: (flow, { file }) => flow.step('measure', () => file.length) }),
  defineWorkflow({
    name: 'quiet',
    async run(flow, { sentAtMs }) {
      for (const name of ['a', 'b', 'c']) await flow.step(name, () => sleep(STEP_MS));
      return flow.step('time', () => Date.now() - sentAtMs);
    },
  }),
];
const open = (store) => createHarness({ store, key: KEY, workflows });

async function flood(harness) {
  const file = randomBytes((INPUT_CHARS * 3) / 4).toString('base64');
  for (let n = 0; ; n++)
    await harness.submit({ workflow: 'noisy', input: { file }, user: { id: `u${n}`, tenant: 'noisy' } });
}

async function timeQuietRuns(harness) {
  const runs = [];
  for (let n = 0; n < RUNS; n++, await sleep(50))
    runs.push(
      await harness.submit({
        workflow: 'quiet',
        input: { sentAtMs: Date.now() },
        user: { id: `u${n}`, tenant: 'quiet' },
      }),
    );
  const times = [];
  for (let run of runs) {
    while (run.status === 'queued' || run.status === 'running')
      run = await sleep(5).then(() => harness.runs.get(run.id));
    if (run.status !== 'completed') throw new Error(`A quiet run is ${run.status}.`);
    times.push(run.output);
  }
  times.sort((a, b) => a - b);
  return { p50: times[Math.floor(RUNS / 2)], p99: times[Math.ceil(0.99 * RUNS) - 1] };
}

if (process.argv.includes('--worker')) {
  answerCalls({
    work: async (url) => void (await open(url)).work(),
    flood: async (url) => void flood(await open(url)),
  });
} else {
  await withPostgres(async ({ url, value }) => {
    const harness = await open(url);
    const [worker, noisy] = [await forkWorker(import.meta.filename), await forkWorker(import.meta.filename)];
    await worker('work', url);
    await sleep(2000);
    const usual = await timeQuietRuns(harness);
    await noisy('flood', url);
    await sleep(2000);
    const beside = await timeQuietRuns(harness);
    const large = await value(`SELECT count(*)::int FROM longrein_runs WHERE name = 'noisy' AND status = 'completed'`);
    await Promise.all([worker('leave'), noisy('leave'), harness.close()]);
    console.table({ 'alone, ms': usual, [`beside ${large} large runs, ms`]: beside });
    console.log(
      `All completed. The 99th percentile is ${(beside.p99 / usual.p99).toFixed(2)} times the usual. Load: ${loadavg()[0]}.`,
    );
  });
}
