// A store with a million runs and 10,000 open approvals. It is filled once, and kept for the next measurement.
// The approvals, 100 other runs and one run of 1,000 steps are real, on a scripted model. The rest are copies of rows
// without a journal: over 30 days and 10,000 users, four to a session. One in a hundred has failed, one in ten sleeps.
import { hash } from 'node:crypto';
import * as z from 'zod';
import { systemClock } from '../../dist/base/clock.js';
import { createHarness, defineTool } from '../../dist/index.js';
import { Addresses, labelPlace } from '../../dist/kernel/runtime/addresses.js';
import { runPlace, waitPlace } from '../../dist/kernel/runtime/indexes.js';
import { openStore } from '../../dist/kernel/stores/open.js';
import { Sql } from '../../dist/kernel/stores/sql.js';
import { scriptedModel } from '../../dist/testing/index.js';

const [DAY_MS, USERS, RUNS_IN_A_SESSION, BATCH] = [86_400_000, 10_000, 4, 1000];
// It guards made-up data, and has to be the same at the next start.
const key = hash('sha256', 'bench/console', 'base64');

function script({ messages }) {
  const [first, turns] = [messages[0].content, messages.length];
  if (first.startsWith('Refund'))
    return turns > 1 ? 'Refunded.' : { calls: [{ name: 'refund', args: { order: first } }] };
  return first === 'Look' && turns < 1999 ? { calls: [{ name: 'look', args: { order: `${turns}` } }] } : 'Done.';
}

const tool = (name, more) =>
  defineTool({ name, description: name, inputSchema: z.object({ order: z.string() }), execute: () => 'Yes.', ...more });

export function openHarness(store) {
  const agent = { model: 'model', instructions: 'Help.', tools: ['refund', 'look'] };
  return createHarness({
    store,
    key,
    models: { model: { model: scriptedModel(script), price: { input: 2, output: 8 } } },
    tools: [tool('refund', { effect: 'write', approval: { expires: '365d' } }), tool('look', { effect: 'read' })],
    agents: { usual: agent, rare: agent },
    roles: { staff: ['*'] },
    limits: { steps: 2000, toolCalls: 2000, toolCallsPerMinute: 2000 },
  });
}

const insert = (table, rows) =>
  new Sql(
    `INSERT INTO longrein_${table} (${Object.keys(rows[0]).join()})
     VALUES ${rows.map((row) => `(${Object.keys(row).fill('?').join()})`).join()}`,
    rows.flatMap(Object.values),
  );

/** The oldest are of the small tenant or the rare agent, which is the worst case of a list that is newest first. */
async function copier({ keyring }, sample, runs) {
  const addresses = new Addresses(keyring);
  const people = await Promise.all(
    Array.from({ length: USERS + 1 }, async (_, n) => {
      const user = n < USERS ? { id: `user-${n}` } : { id: 'user-0', tenant: 'small' };
      const owner = addresses.owner(user);
      return { user, owner, tenant: addresses.tenant(user.tenant), sealer: await keyring.keyOfOwner(owner) };
    }),
  );
  const nowMs = Date.now();
  return (number, rows) => {
    const { user, owner, tenant, sealer } = people[number < 8 ? USERS : number % USERS];
    const session = `session-${number}`;
    const seal = (place, view) => sealer.seal(place, JSON.stringify(view));
    const created_at = Math.floor(nowMs - 30 * DAY_MS * (1 - (number * RUNS_IN_A_SESSION) / runs));
    const owned = { owner, tenant, key_id: sealer.id, name_id: addresses.name(session), created_at };
    const sessionId = addresses.session(user, session);
    const label = seal(labelPlace(sessionId), { user, session });
    // With no journal they would show as damage, so they are dated before all that the audit page reads.
    rows.sessions.push({
      id: sessionId,
      ...owned,
      label,
      seq: 1,
      head: Buffer.alloc(32),
      updated_at: created_at - 2 * DAY_MS,
    });
    for (let place = number * RUNS_IN_A_SESSION; place < (number + 1) * RUNS_IN_A_SESSION; place++) {
      const [id, agent] = [addresses.run(user), number >= 8 && number < 16 ? 'rare' : 'usual'];
      const status = place % 100 === 0 ? 'failed' : place % 10 === 1 ? 'waiting' : 'completed';
      const about = { user, session, createdAt: new Date(created_at).toISOString() };
      const view = seal(runPlace(id), { ...sample, ...about, id, agent, status });
      rows.runs.push({ id, session: sessionId, ...owned, name: agent, status, view });
      if (status !== 'waiting') continue;
      const wait = { ...about, id: `wait_${id}`, runId: id, kind: 'timer', message: 'Sleeps.', actions: [] };
      const sealed = seal(waitPlace(wait.id), wait);
      rows.waits.push({
        id: wait.id,
        run_id: id,
        session: sessionId,
        ...owned,
        kind: 'timer',
        status: 'open',
        view: sealed,
      });
    }
  };
}

/** Each user's totals, and the tenant's, again on each of the 29 days before. */
const copyUsage = (table, more = '') =>
  new Sql(`
    WITH RECURSIVE days (ago) AS (SELECT 1 UNION ALL SELECT ago + 1 FROM days WHERE ago < 29)
    INSERT INTO longrein_${table} SELECT tenant, day - ago, agent, model, slot, runs, model_runs, input_tokens,
      output_tokens, cached_tokens, cost, label ${more} FROM longrein_${table} CROSS JOIN days WHERE TRUE ON CONFLICT DO NOTHING`);

async function inBatches(count, work) {
  for (let start = 0; start < count; start += 100)
    await Promise.all(Array.from({ length: Math.min(100, count - start) }, (_, more) => work(start + more)));
}

/** Does nothing to a store that it has filled before. */
export async function fill(harness, store, { runs, waits }) {
  if ((await harness.runs.list({ session: 'long' })).length > 0) return;
  if ((await harness.runs.list({ limit: 1 })).length > 0)
    throw new Error('The store is in use, or half filled. Name an empty one.');
  console.log('Filling the store. This takes some minutes.');
  const ask = (id, input, session) => harness.execute({ agent: 'usual', user: { id }, input, session });
  const sample = await ask('staff', 'Hello');
  const opened = await openStore(store, key, systemClock);
  const { database } = opened.store;
  try {
    const copy = await copier(opened, sample, runs);
    for (let number = 0; number < runs / RUNS_IN_A_SESSION;) {
      const rows = { sessions: [], runs: [], waits: [] };
      do copy(number++, rows);
      while (number < runs / RUNS_IN_A_SESSION && rows.runs.length < 50 * BATCH);
      const inserts = Object.entries(rows).flatMap(([table, all]) =>
        Array.from({ length: Math.ceil(all.length / BATCH) }, (_, n) =>
          insert(table, all.slice(n * BATCH, (n + 1) * BATCH)),
        ),
      );
      await database.transaction(inserts);
    }
    await inBatches(waits, (n) => ask(`user-${n % USERS}`, `Refund order ${n}`, 'web-chat'));
    await inBatches(100, (n) => ask('staff', `Hello ${n}`, n < 60 ? 'chat' : undefined));
    await database.transaction([copyUsage('usage'), copyUsage('user_usage', ', owner, key_id')]);
    // Autovacuum would have done it.
    if (database.dialect === 'postgres') await database.query(new Sql('VACUUM ANALYZE'));
  } finally {
    await opened.store.close();
  }
  await ask('staff', 'Look', 'long');
}
