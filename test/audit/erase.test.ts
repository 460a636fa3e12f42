import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { destroyKey } from '../../src/kernel/stores/erasure.ts';
import { byStep, calling, never, openAgent, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { ANA, BOB, brief, openDesk, openSql, recordsOf } from './support.ts';

const GRETA = { id: 'greta.lindqvist@example.org', tenant: 'northwind-bank', claims: { street: 'Birkenweg' } };
const PERSONAL = [
  'greta.lindqvist',
  'northwind-bank',
  'Birkenweg',
  '4111111111111111',
  '536-22-8147',
  'Lindqvist',
  'insulin',
  'divorce',
];

/** Every row of every table or, for SQLite, every file as well. */
async function everythingStored(store, sql, kind) {
  const names =
    kind === 'sqlite'
      ? "SELECT name FROM sqlite_schema WHERE type = 'table'"
      : "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'";
  const values = [];
  if (kind === 'sqlite')
    for (const file of readdirSync(dirname(store)).filter((name) => !name.endsWith('-shm')))
      values.push(readFileSync(join(dirname(store), file)));
  for (const { name } of await sql(names)) values.push(...(await sql(`SELECT * FROM ${name}`)).flatMap(Object.values));
  return Buffer.concat(values.map((value) => Buffer.from(value instanceof Uint8Array ? value : String(value))));
}

onEachStore('erasing a user', (newStore, kind) => {
  test('nothing personal is stored in the clear; afterwards nothing can be read back, and the store verifies', async () => {
    const store = await newStore();
    const tools = [
      testTool('lookup', 'read', async (_, call) => {
        await call.artifacts.put({ name: 'Lindqvist.txt', mediaType: 'text/plain', data: 'insulin, 536-22-8147' });
        return { name: 'Greta Lindqvist', ssn: '536-22-8147' };
      }),
      testTool('pay', 'write', undefined, { approval: true }),
    ];
    const script = byStep(calling('lookup'), calling(['pay', { id: 'Lindqvist' }]), 'Paid, Ms Lindqvist.');
    const { harness } = await openAgent(script, { store, tools });
    const task = { input: 'My card is 4111111111111111.', user: GRETA, session: 'divorce', idempotencyKey: 'insulin' };
    const run = await harness.execute(task);
    await harness.submit({ ...task, session: 'divorce 2', idempotencyKey: undefined });
    await expect(harness.as(GRETA).runs.get('run_of_Lindqvist')).rejects.toThrow();
    const bobs = await harness.execute({ input: 'Hi', user: BOB });
    expect(run).toMatchObject({ status: 'waiting', artifacts: [{ name: 'Lindqvist.txt' }] });

    const sql = await openSql(store);
    const before = await everythingStored(store, sql, kind);
    expect(PERSONAL.filter((text) => before.includes(text))).toEqual([]);
    const [{ owner, key_id: keyId }] = await sql('SELECT owner, key_id FROM longrein_runs WHERE id = ?', run.id);
    const [{ wrapped }] = await sql('SELECT wrapped FROM longrein_keys WHERE id = ?', keyId);
    expect(before.includes(wrapped)).toBe(true);

    expect(await harness.erase(GRETA)).toEqual({ journals: 3 });

    expect((await everythingStored(store, sql, kind)).includes(wrapped)).toBe(false);
    for (const table of await sql.database.tablesWith('owner'))
      if (table !== 'longrein_sessions')
        expect(await sql(`SELECT * FROM ${table} WHERE owner = ?`, owner), table).toEqual([]);
    const theirs = 'session IN (SELECT id FROM longrein_sessions WHERE owner = ?)';
    for (const table of ['longrein_records', 'longrein_snapshots', 'longrein_inbox'])
      expect(await sql(`SELECT * FROM ${table} WHERE ${theirs} AND payload IS NOT NULL`, owner)).toEqual([]);
    await expect(harness.runs.get(run.id)).rejects.toMatchObject({ code: 'run_not_found' });
    await expect(harness.artifacts.get(run.artifacts[0].id, { user: GRETA })).rejects.toMatchObject({
      code: 'artifact_not_found',
    });
    expect(await harness.sessions.messages('divorce', { user: GRETA })).toEqual([]);
    expect(await harness.sessions.list({ user: GRETA })).toEqual([]);
    const records = await recordsOf(harness, { arguments: true });
    expect(PERSONAL.slice(0, 3).filter((text) => JSON.stringify(records).includes(text))).toEqual([]);
    expect(records.map(brief)).toContain(`operator user.erase ${owner} done`);
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
    expect((await harness.decide(bobs.waits[0].id, { action: 'approve', operator: true })).status).toBe('completed');
  });

  test("another process forgets the user's key and conversation, and serves them afresh", async () => {
    const store = await newStore();
    const [{ harness: other, model }, { harness }] = [await openDesk(store), await openDesk(store)];
    await other.execute({ input: 'Old secret', user: ANA, session: 's' });
    await harness.erase(ANA);
    const run = await other.execute({ input: 'New start', user: ANA, session: 's' });
    expect(JSON.stringify(model.requests.at(-1))).not.toContain('Old secret');
    expect((await harness.runs.get(run.id)).input).toBe('New start');
    expect((await harness.sessions.messages('s', { user: ANA }))[0].content).toBe('New start');
    await other.close();
    expect(await harness.audit.verify()).toMatchObject({ ok: true, uncovered: 0 });
  });

  test.each([false, true])('a run in another process writes nothing afterwards (force: %s)', async (force) => {
    const store = await newStore();
    const answer = Promise.withResolvers();
    const pay = testTool('pay', 'write');
    const { harness: other, model } = await openAgent([() => answer.promise], { store, tools: [pay] });
    const { harness } = await openDesk(store);
    const running = other.execute({ input: 'Pay', user: ANA }).catch((error) => error);
    await vi.waitFor(() => expect(model.requests).toHaveLength(1));
    await harness.erase(ANA, { force });
    answer.resolve(calling('pay'));
    await running;
    expect(pay.execute).not.toHaveBeenCalled();
    expect(await harness.runs.list()).toEqual([]);
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
  });

  test('an unknown outcome holds an erasure up, unless it is forced', async () => {
    const tools = [testTool('pay', 'write', never, { timeout: 500 })];
    const { harness } = await openAgent([calling('pay')], { store: await newStore(), tools });
    const run = await harness.execute({ input: 'Pay', user: ANA });
    await expect(harness.erase(ANA)).rejects.toMatchObject({ code: 'outcome_unknown' });
    expect((await harness.runs.get(run.id)).status).toBe('waiting');
    await harness.erase(ANA, { force: true });
    expect(await harness.waits.list()).toEqual([]);
  });

  test('an erasure that was cut off refuses new data, and a worker finishes it', async () => {
    const store = await newStore();
    const { harness: first } = await openDesk(store);
    await first.execute({ input: 'Hi', user: ANA });
    const sql = await openSql(store);
    await destroyKey(sql.database, (await sql('SELECT owner FROM longrein_runs'))[0].owner);
    const { harness } = await openDesk(store);
    await expect(harness.execute({ input: 'Hi', user: ANA })).rejects.toMatchObject({ code: 'user_erased' });
    expect((await harness.audit.verify()).ok).toBe(true);
    await harness.work({ until: 'idle' });
    expect(await harness.runs.list()).toEqual([]);
    expect((await harness.execute({ input: 'Hi', user: ANA })).status).toBe('completed');
  });
});

test("erasing needs `users:erase`, in the user's own tenant", async () => {
  const { harness } = await openDesk(':memory:', { roles: { privacy: ['users:erase'] } });
  const [customer, officer] = [
    { id: 'c', tenant: 't' },
    { id: 'o', tenant: 't', roles: ['privacy'] },
  ];
  await harness.execute({ input: 'Hi', user: customer });
  for (const [viewer, target] of [
    [customer, customer],
    [{ ...officer, tenant: 'u' }, customer],
    [officer, ANA],
  ])
    await expect(harness.as(viewer).erase(target)).rejects.toMatchObject({ code: 'forbidden' });
  await expect(harness.erase(undefined)).rejects.toMatchObject({ code: 'invalid_user' });
  expect(await harness.runs.list()).toHaveLength(1);
  await harness.as(officer).erase(customer);
  expect(await harness.runs.list()).toEqual([]);
  expect(
    (await recordsOf(harness, { tenant: 't' })).map(({ who, verdict }) => `${who.id} ${verdict}`).toSorted(),
  ).toEqual(['o done', 'o refused']);
});

test('a tool that outlives the erasure stores nothing', async () => {
  const [erased, late] = [Promise.withResolvers(), Promise.withResolvers()];
  const lookup = testTool('lookup', 'read', async (_, call) => {
    await erased.promise;
    late.resolve(call.artifacts.put({ name: 'late.txt', data: 'personal' }));
  });
  const { harness } = await openAgent([calling('lookup')], { tools: [lookup] });
  const running = harness.execute({ input: 'Hi', user: ANA, session: 's' });
  await vi.waitFor(() => expect(lookup.execute).toHaveBeenCalled());
  await harness.erase(ANA).then(erased.resolve);
  expect((await running).status).toBe('cancelled');
  await expect(late.promise).rejects.toMatchObject({ code: 'session_deleted' });
  expect(await harness.artifacts.list({ user: ANA, session: 's' })).toEqual([]);
});
