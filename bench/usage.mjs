// How long `usage` takes over many runs, and whether it equals the sum of their journals.
// node bench/usage.mjs [sqlite|postgres] [RUNS] [REAL_RUNS]
// The real runs are executed and checked against their journals. The others are added straight to the totals, as the
// end of a run adds them: over 365 days, 10 tenants, 2 agents and 1,000 users.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../dist/base/clock.js';
import { createHarness } from '../dist/index.js';
import { openStore } from '../dist/kernel/stores/open.js';
import { sql } from '../dist/kernel/stores/sql.js';
import { addToTotals, DAY_MS } from '../dist/kernel/stores/usage.js';
import { scriptedModel } from '../dist/testing/index.js';
import { startPostgres } from '../test/support/postgres-server.ts';

const [kind = 'sqlite', runs = 1_000_000, realRuns = 1000] = process.argv.slice(2);
const [DAYS, TENANTS, USERS, AGENTS, AT_ONCE, TRIES] = [365, 10, 1000, ['sales', 'support'], 50, 5];
const key = randomBytes(32).toString('base64');
const folder = mkdtempSync(join(tmpdir(), 'longrein-usage-'));
const server = kind === 'postgres' ? await startPostgres() : undefined;
const store = server?.url ?? join(folder, 'store.db');
const agents = Object.fromEntries(AGENTS.map((name) => [name, { model: 'model', instructions: 'Help.' }]));
const harness = await createHarness({ store, key, models: { model: scriptedModel(() => 'Done.') }, agents });

let inJournals = 0;
async function runOne(n) {
  const user = { id: `user-${n % USERS}`, tenant: `tenant-${n % TENANTS}` };
  const { id } = await harness.execute({ agent: AGENTS[n % 2], input: 'Hello. '.repeat(1 + (n % 9)), user });
  for (const { type, usage } of await harness.runs.events(id))
    if (type === 'model.answered') inJournals += usage.inputTokens;
}
for (let n = 0; n < realRuns; n += AT_ONCE)
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, realRuns - n) }, (_, more) => runOne(n + more)));
const [real] = await harness.usage();
console.log(`${real.runs} real runs: ${real.inputTokens} input tokens in the totals, ${inJournals} in the journals`);
if (real.runs !== Number(realRuns) || real.inputTokens !== inJournals) process.exitCode = 1;

const opened = await openStore(store, key, systemClock);
const { database } = opened.store;
const users = await database.query(sql`
  SELECT (SELECT min(id) FROM longrein_sessions WHERE owner = u.owner) AS session, label AS "userLabel",
    (SELECT label FROM longrein_usage WHERE tenant = u.tenant LIMIT 1) AS "tenantLabel" FROM longrein_user_usage AS u`);
const today = Math.floor(Date.now() / DAY_MS);
// A visit is ten runs of one user on one day.
for (let left = runs - realRuns, visit = 0; left > 0;) {
  const batch = [];
  for (; left > 0 && batch.length < 2000; visit++) {
    const [{ session, ...labels }, count] = [users[visit % users.length], Math.min(10, left)];
    const figures = {
      runs: count,
      modelRuns: count,
      inputTokens: 900 * count,
      outputTokens: 60 * count,
      cachedTokens: 0,
      cost: 0,
    };
    const place = {
      day: today - Math.floor(Math.random() * DAYS),
      agent: AGENTS[Math.floor(Math.random() * 2)],
      model: 'model',
    };
    batch.push(...addToTotals(session, { ...labels, ...place, ...figures }));
    left -= count;
  }
  await database.transaction(batch);
}

const FILTERS = [
  {},
  { by: ['tenant', 'month'] },
  { by: ['agent', 'model'] },
  { by: ['day'] },
  { by: ['user'], tenant: 'tenant-1' },
  { by: ['user'], since: '30d' },
  { by: ['user'] },
];
for (const filter of FILTERS) {
  const times = [];
  let rows;
  for (let n = 0; n < TRIES; n++) {
    const startMs = performance.now();
    rows = await harness.usage(filter);
    times.push(performance.now() - startMs);
  }
  const counted = rows.reduce((sum, row) => sum + row.runs, 0);
  const median = times.toSorted((a, b) => a - b)[TRIES >> 1].toFixed(1);
  console.log(`${JSON.stringify(filter)}: ${median} ms, ${rows.length} rows, ${counted} runs`);
}
await Promise.all([harness.close(), opened.store.close()]);
server?.remove();
rmSync(folder, { recursive: true });
