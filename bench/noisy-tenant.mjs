// One tenant sends the largest inputs that are allowed as fast as it can. How much slower are another tenant's runs?
// The worker, the noisy sender and the quiet sender are a process each. A quiet run is three steps of STEP_MS, which
// stand for calls to a model or a service, and is timed from its submission to its end. RUNS=300 STEP_MS=200 by default.
// NOISE is what the large inputs are: `file` (base64), `prose` or `rows` for a workflow, or `chat`, prose for an agent.
import { randomBytes } from 'node:crypto';
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHarness, defineWorkflow } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import { answerCalls, forkWorker, KEY, sum, withPostgres } from './fleet-parts.mjs';

const RUNS = Number(process.env.RUNS ?? 300);
const STEP_MS = Number(process.env.STEP_MS ?? 200);
const NOISE = process.env.NOISE ?? 'file';
const INPUT_CHARS = 16 * 2 ** 20 - 1024;

const workflows = [
  defineWorkflow({ name: 'noisy', run: (flow, { data }) => flow.step('measure', () => data.length) }),
  defineWorkflow({
    name: 'quiet',
    async run(flow, { sentAtMs }) {
      for (const name of ['a', 'b', 'c']) await flow.step(name, () => sleep(STEP_MS));
      return flow.step('time', () => Date.now() - sentAtMs);
    },
  }),
];
const models = { main: { ...scriptedModel(() => 'Read.'), contextWindow: 128_000 } };
const agents = { noisy: { model: 'main', instructions: 'Read.' } };
const open = (store) => createHarness({ store, key: KEY, workflows, models, agents });

function prose() {
  const words = Array.from({ length: 5000 }, (_, n) =>
    randomBytes(2 + (n % 5))
      .toString('base64url')
      .toLowerCase(),
  );
  const word = () => words[Math.floor(Math.random() ** 3 * words.length)];
  return Array.from({ length: INPUT_CHARS / 5 }, word)
    .join(' ')
    .slice(0, INPUT_CHARS);
}

const TASKS = {
  file: () => ({ workflow: 'noisy', input: { data: randomBytes((INPUT_CHARS * 3) / 4).toString('base64') } }),
  prose: () => ({ workflow: 'noisy', input: { data: prose() } }),
  rows: () => ({
    workflow: 'noisy',
    input: {
      data: Array.from({ length: INPUT_CHARS / 40 }, (_, id) => ({ id, note: randomBytes(14).toString('hex') })),
    },
  }),
  chat: () => ({ agent: 'noisy', input: prose() }),
};

async function flood(harness) {
  const task = TASKS[NOISE]();
  for (let n = 0; ; n++) await harness.submit({ ...task, user: { id: `u${n}`, tenant: 'noisy' } });
}

/** The CPU time of the main thread between turns of a timer, which other load on the machine does not stretch. */
function watchBlocks() {
  const cpuMs = () => sum(Object.values(process.threadCpuUsage())) / 1000;
  let [lastMs, blocks] = [cpuMs(), []];
  setInterval(() => blocks.push(-lastMs + (lastMs = cpuMs())), 2);
  return () => blocks.splice(0).toSorted((a, b) => b - a);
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
    blocks: watchBlocks(),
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
    await worker('blocks');
    const beside = await timeQuietRuns(harness);
    const blocks = await worker('blocks');
    const large = await value(`SELECT count(*)::int FROM longrein_runs WHERE name = 'noisy' AND status <> 'queued'`);
    await Promise.all([worker('leave'), noisy('leave'), harness.close()]);
    console.table({ 'alone, ms': usual, [`beside ${large} large runs, ms`]: beside });
    console.log("The worker's longest blocks, ms of CPU:", blocks.slice(0, 8).map(Math.round).join(' '));
    console.log(
      `All completed. The 99th percentile is ${(beside.p99 / usual.p99).toFixed(2)} times the usual. Load: ${loadavg()[0]}.`,
    );
  });
}
