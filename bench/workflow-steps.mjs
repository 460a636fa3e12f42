// A workflow of trivial steps, each committed before the next: Longrein on both stores against DBOS on PostgreSQL.
// Usage, after `npm run bench` has set the kit up: node bench/workflow-steps.mjs
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from 'longrein';
import { startPostgres } from '../test/support/postgres-server.ts';

const [STEPS, ROUNDS, AT_ONCE] = [1000, 5, 64];
// 64 workflows of 1,000 steps take DBOS about a minute, so that part runs shorter ones unless this is set.
const STEPS_AT_ONCE = Number(process.env.STEPS_AT_ONCE ?? 60);
const KEY = Buffer.alloc(32, 'bench').toString('base64');

const { DBOS } = createRequire(join(tmpdir(), 'longrein-peers/drivers/dbos/'))('@dbos-inc/dbos-sdk');
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

async function sumOf(steps, step) {
  let sum = 0;
  for (let index = 0; index < steps; index++) sum += await step(`step-${index}`, async () => index);
  return sum;
}

async function openDbos(url) {
  const run = DBOS.registerWorkflow((steps) => sumOf(steps, (name, work) => DBOS.runStep(work, { name })), {
    name: 'sum',
  });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    applicationVersion: '1',
    runAdminServer: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return { run: (steps) => DBOS.withNextWorkflowID(randomUUID(), () => run(steps)), close: () => DBOS.shutdown() };
}

/** All is at its default, so each step is a write. */
async function openLongrein(store) {
  const sum = { name: 'sum', run: (flow, steps) => sumOf(steps, (key, work) => flow.step(key, work)) };
  const harness = await createHarness({ store, key: KEY, workflows: [sum] });
  return {
    run: async (input) => (await harness.execute({ workflow: 'sum', input })).output,
    close: () => harness.close(),
  };
}

async function time(peer, count, steps) {
  const start = performance.now();
  const sums = await Promise.all(Array.from({ length: count }, () => peer.run(steps)));
  if (sums.some((sum) => sum !== (steps * (steps - 1)) / 2))
    throw new Error(`A workflow gave a wrong sum: ${sums.join()}`);
  return performance.now() - start;
}

/** Each peer's median time. They take turns, and the first round warms up. */
async function compare(peers, count, steps, rounds) {
  const times = peers.map(() => []);
  for (let round = 0; round <= rounds; round++)
    for (const [index, peer] of peers.entries()) times[index].push(await time(peer, count, steps));
  return times.map((each) => median(each.slice(1)));
}

const folder = mkdtempSync(join(tmpdir(), 'workflow-steps-'));
const server = await startPostgres();
const peers = [];
try {
  peers.push(await openDbos(server.url), await openLongrein(server.url), await openLongrein(join(folder, 'store.db')));
  const [dbos, postgres, sqlite] = await compare(peers, 1, STEPS, ROUNDS);
  const rates = (await compare(peers.slice(0, 2), AT_ONCE, STEPS_AT_ONCE, 3)).map(
    (ms) => (1000 * AT_ONCE * STEPS_AT_ONCE) / ms,
  );
  console.log('| | Longrein | DBOS | times better | goal |\n| --- | ---: | ---: | ---: | ---: |');
  for (const [what, ours, theirs, ratio, goal] of [
    [`${STEPS} steps on PostgreSQL, ms`, postgres, dbos, dbos / postgres, 1],
    [`${STEPS} steps on SQLite, ms`, sqlite, dbos, dbos / sqlite, 3],
    [`${AT_ONCE} runs of ${STEPS_AT_ONCE} steps on PostgreSQL, steps/s`, rates[1], rates[0], rates[1] / rates[0], 2],
  ])
    console.log(`| ${what} | ${ours.toFixed(0)} | ${theirs.toFixed(0)} | ${ratio.toFixed(2)} | ${goal} |`);
} finally {
  for (const peer of peers) await peer.close();
  server.remove();
  rmSync(folder, { recursive: true });
}
