// What runs that sleep or wait for a person cost a worker: memory, and the time of a live step beside them.
// Usage: node bench/sleeping-runs.mjs [sqlite|postgres] [RUNS]. Most of its time goes into starting the runs.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createHarness } from 'longrein';
import pg from 'pg';
import { startPostgres } from '../test/support/postgres-server.ts';

const [kind = 'sqlite', wanted = 100_000] = process.argv.slice(2);
const [RUNS, USERS, AT_ONCE, STEPS, ROUNDS] = [Number(wanted), 100, 128, 2000, 7];
const KEY = Buffer.alloc(32, 'bench').toString('base64');

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

const workflows = [
  { name: 'idle', run: (flow, index) => (index % 2 ? flow.sleep('nap', '30d') : flow.ask('question', 'Go on?')) },
  {
    name: 'live',
    async run(flow) {
      for (let index = 0; index < STEPS; index++) await flow.step(`step-${index}`, () => index);
    },
  },
];

// Each question raises an alert.
const log = ({ level, message }) => level === 'error' && console.error(message);

async function withWorker(store, use) {
  const harness = await createHarness({ store, key: KEY, workflows, log });
  const working = harness.work();
  return use(harness).finally(() => Promise.all([harness.close(), working]));
}

/** Starts runs in the worker's own process, and returns the bytes that it holds afterwards. */
async function startIdle(harness, from, to) {
  let next = from;
  async function starter() {
    for (let input; (input = next++) < to;) {
      const { status } = await harness.execute({ workflow: 'idle', input, user: { id: `user-${input % USERS}` } });
      if (status !== 'waiting') throw new Error(`A run is ${status}.`);
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, starter));
  collectGarbage();
  collectGarbage();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

async function stepMs(harness) {
  const start = performance.now();
  const { status } = await harness.execute({ workflow: 'live', input: null });
  if (status !== 'completed') throw new Error(`The live run is ${status}.`);
  return (performance.now() - start) / STEPS;
}

const folder = mkdtempSync(join(tmpdir(), 'sleeping-runs-'));
const server = kind === 'postgres' ? await startPostgres() : undefined;

async function newStore(name) {
  if (!server) return join(folder, `${name}.db`);
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return Object.assign(new URL(server.url), { pathname: name }).href;
}

try {
  const [empty, crowded] = [await newStore('empty'), await newStore('crowded')];
  // By then the cache of recent sessions is full.
  const first = Math.min(5000, RUNS / 2);
  const [before, after] = await withWorker(crowded, async (harness) => [
    await startIdle(harness, 0, first),
    await startIdle(harness, first, RUNS),
  ]);
  const [alone, beside] = [[], []];
  for (let round = 0; round <= ROUNDS; round++) {
    alone.push(await withWorker(empty, stepMs));
    beside.push(await withWorker(crowded, stepMs));
  }
  const [aloneMs, besideMs] = [median(alone.slice(1)), median(beside.slice(1))];
  const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;
  console.log(`Memory on ${kind}: ${megabytes(before)} at ${first} idle runs, ${megabytes(after)} at ${RUNS}.`);
  console.log(`  Each further run: ${((after - before) / (RUNS - first)).toFixed(1)} bytes (goal: none).`);
  console.log(`A live step: ${aloneMs.toFixed(3)} ms alone, ${besideMs.toFixed(3)} ms beside them.`);
  console.log(`  Ratio: ${(besideMs / aloneMs).toFixed(3)} (goal: under 1.1).`);
} finally {
  server?.remove();
  rmSync(folder, { recursive: true });
}
