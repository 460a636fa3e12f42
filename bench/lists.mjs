// Every list, filter and figure that the console asks for, over HTTP, at 1,000 runs and then at 1,000,000.
// node bench/lists.mjs [sqlite|postgres] [RUNS]
// 100 runs are real. The others are copies of their rows, without a journal, over 30 days and 10,000 users.
// One in ten sleeps, one in a hundred has failed, and one in a thousand waits for an approval.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from '../dist/index.js';
import { Addresses, labelPlace } from '../dist/kernel/runtime/addresses.js';
import { runPlace, waitPlace } from '../dist/kernel/runtime/indexes.js';
import { openStore } from '../dist/kernel/stores/open.js';
import { Sql } from '../dist/kernel/stores/sql.js';
import { scriptedModel } from '../dist/testing/index.js';
import { startPostgres } from '../test/support/postgres-server.ts';

const [kind = 'sqlite', runs = 1_000_000] = process.argv.slice(2);
const [DAY_MS, USERS, BATCH, TRIES] = [86_400_000, 10_000, 500, 5];
const key = randomBytes(32).toString('base64');
const folder = mkdtempSync(join(tmpdir(), 'longrein-lists-'));
const server = kind === 'postgres' ? await startPostgres() : undefined;
const store = server?.url ?? join(folder, 'store.db');

const agent = { model: 'model', instructions: 'Help.' };
const harness = await createHarness({
  store,
  key,
  models: { model: scriptedModel(() => 'Done.') },
  agents: { usual: agent, rare: agent },
  roles: { staff: ['*'] },
});
const opened = await openStore(store, key, (await import('../dist/base/clock.js')).systemClock);
const [{ database }, addresses] = [opened.store, new Addresses(opened.keyring)];
let sample;
for (let run = 0; run < 100; run++)
  sample = await harness.execute({ agent: 'usual', input: 'Hi', user: { id: 'real' } });

const insert = (table, rows) =>
  new Sql(
    `INSERT INTO longrein_${table} (${Object.keys(rows[0]).join()}) VALUES ${rows.map((row) => `(${Object.keys(row).fill('?').join()})`).join()}`,
    rows.flatMap(Object.values),
  );

/** The oldest 60 are of the rare agent or the small tenant, which is the worst case of a list that is newest first. */
async function copyOf(number) {
  const user = { id: `user-${number % USERS}`, ...(number < 30 && { tenant: 'small' }) };
  const [name, session] = [number >= 30 && number < 60 ? 'rare' : 'usual', `session-${number}`];
  const status = number % 100 === 0 ? 'failed' : number % 10 === 1 ? 'waiting' : 'completed';
  const created_at = Date.now() - 30 * DAY_MS * (1 - number / runs);
  const [id, sessionId, owner] = [addresses.run(user), addresses.session(user, session), addresses.owner(user)];
  const userKey = await opened.keyring.keyOfOwner(owner);
  const seal = (place, view) => userKey.seal(place, JSON.stringify(view));
  const owned = {
    owner,
    tenant: addresses.tenant(user.tenant),
    key_id: userKey.id,
    name_id: addresses.name(session),
    created_at,
  };
  const wait = {
    id: `wait_${id}`,
    runId: id,
    session,
    kind: number % 1000 === 1 ? 'approval' : 'timer',
    message: 'May I?',
    actions: ['approve', 'deny'],
  };
  const label = seal(labelPlace(sessionId), { user, session });
  return {
    runs: {
      id,
      session: sessionId,
      ...owned,
      name,
      status,
      view: seal(runPlace(id), { ...sample, id, user, session }),
    },
    sessions: { id: sessionId, ...owned, label, seq: 1, head: Buffer.alloc(32), updated_at: created_at - 2 * DAY_MS },
    waits: status === 'waiting' && {
      ...owned,
      id: wait.id,
      run_id: id,
      session: sessionId,
      kind: wait.kind,
      status: 'open',
      view: seal(waitPlace(wait.id), wait),
    },
  };
}

async function fill(from, to) {
  for (let start = from; start < to; start += 40 * BATCH) {
    const statements = [];
    for (let at = start; at < Math.min(to, start + 40 * BATCH); at += BATCH) {
      const copies = await Promise.all(Array.from({ length: BATCH }, (_, index) => copyOf(at + index)));
      for (const table of ['runs', 'sessions', 'waits'])
        statements.push(insert(table, copies.map((copy) => copy[table]).filter(Boolean)));
    }
    await database.transaction(statements);
  }
  // Autovacuum would have done it.
  if (server) await database.query(new Sql('VACUUM ANALYZE'));
}

const handler = harness.handler({
  authenticate: ({ headers }) => ({ id: 'staff', roles: ['staff'], tenant: headers.get('x-tenant') ?? undefined }),
});
const [{ id: oldRun }] = await fill(0, 1000).then(() => harness.runs.list({ session: 'session-900' }));
const REQUESTS = [
  ['/v1/overview'],
  ['/v1/overview', 'small'],
  ['/metrics'],
  ['/v1/runs'],
  ['/v1/runs', 'small'],
  [`/v1/runs?before=${oldRun}`],
  [`/v1/runs/${oldRun}`],
  ...['completed', 'failed', 'cancelled'].map((status) => [`/v1/runs?status=${status}`]),
  ['/v1/runs?status=completed', 'small'],
  ...['usual', 'rare', 'misspelt'].map((name) => [`/v1/runs?agent=${name}`]),
  ['/v1/runs?agent=rare&status=completed'],
  ['/v1/runs?user=user-77'],
  ['/v1/runs?user=user-77&status=completed'],
  ['/v1/runs?session=session-77'],
  ['/v1/runs?session=session-77&status=completed'],
  ['/v1/waits?limit=200&decidable=true'],
  ['/v1/waits?limit=200&decidable=true', 'small'],
  ['/v1/waits?kind=unknown-outcome'],
  ['/v1/sessions'],
  ['/v1/runs?since=20d&until=19d'],
  ['/v1/usage?by=day&since=30d'],
  ['/v1/audit/latest'],
  ['/v1/audit/latest?user=real'],
];

async function medianMs([path, tenant]) {
  const times = [];
  for (let attempt = 0; attempt < TRIES; attempt++) {
    const startMs = performance.now();
    const response = await handler(
      new Request(`http://localhost${path}`, { headers: tenant && { 'x-tenant': tenant } }),
    );
    const text = await response.text();
    if (!response.ok) throw new Error(`${path}: ${text}`);
    times.push(performance.now() - startMs);
  }
  return Number(times.toSorted((a, b) => a - b)[TRIES >> 1].toFixed(1));
}

const results = {};
async function measure(count) {
  for (const request of REQUESTS)
    (results[request.join(', tenant ').replace(oldRun, 'OLD')] ??= {})[`ms at ${count}`] = await medianMs(request);
}

try {
  await measure(1000);
  await fill(1000, Number(runs));
  await measure(runs);
  console.table(results);
} finally {
  await Promise.all([harness.close(), opened.store.close()]);
  server?.remove();
  rmSync(folder, { recursive: true });
}
