import { strFromU8, unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../../../test/support/harness.ts';
import { onEachStore, TEST_KEY } from '../../../test/support/stores.ts';
import { systemClock } from '../../base/clock.ts';
import { openDatabase } from '../../kernel/stores/open.ts';
import { Sql } from '../../kernel/stores/sql.ts';
import { scriptedModel, testClock } from '../../testing/index.ts';

const ANA = { id: 'ana', tenant: 'north' };
const BOB = { id: 'bob', tenant: 'north' };
const SOUTH_ANA = { id: 'ana', tenant: 'south' };
const usage = { inputTokens: 100, outputTokens: 10, cachedTokens: 5 };
const answer = () => ({ text: 'Hello.', usage });
const figures = (runs, answers = runs) => ({ runs, inputTokens: 100 * answers, outputTokens: 10 * answers });

onEachStore('usage', (newStore) => {
  test('totals outlive a deleted chat, and an erasure takes only the name', async () => {
    const { harness } = await openAgent(answer, { store: await newStore() });
    const users = [ANA, ANA, ANA, BOB, SOUTH_ANA];
    await Promise.all(users.map((user, n) => harness.execute({ input: 'Hi', user, session: `s${n}` })));
    await harness.sessions.delete('s0', { user: ANA });
    await harness.erase(BOB);

    expect(await harness.usage()).toMatchObject([{ ...figures(5), cachedTokens: 25 }]);
    const rows = await harness.usage({ by: ['user'], tenant: 'north' });
    expect(rows).toMatchObject([
      { user: 'ana', ...figures(3) },
      { tenant: 'north', ...figures(1) },
    ]);
    expect(rows[1]).not.toHaveProperty('user');
  });

  test('a child counts once, under its own agent and model, and a resumed run counts once', async () => {
    const lead = scriptedModel(byStep({ ...calling(['ask_clerk', { task: 'Look.' }]), usage }, answer()));
    const { harness } = await openTestHarness({
      store: await newStore(),
      models: { big: lead, small: scriptedModel(answer) },
      agents: {
        lead: { model: 'big', instructions: 'Lead.', agents: ['clerk'] },
        clerk: { model: 'small', instructions: 'Look.' },
      },
    });
    const stopped = await harness.execute({ agent: 'lead', input: 'Hi', limits: { steps: 1 } });
    expect(stopped.status).toBe('stopped');
    const run = await harness.resume(stopped.id, { limits: { steps: 5 } });

    expect(await harness.usage({ by: ['agent', 'model'] })).toMatchObject([
      { agent: 'clerk', model: 'small', ...figures(1) },
      { agent: 'lead', model: 'big', ...figures(1, 2) },
    ]);
    expect(await harness.usage()).toMatchObject([{ runs: 2, inputTokens: run.usage.inputTokens }]);
  });

  test('journals that were stored without totals count once, also if two ask at once or one is deleted first', async () => {
    const store = await newStore();
    const first = await openAgent(answer, { store, key: TEST_KEY });
    for (const session of ['a', 'a', 'b']) await first.harness.execute({ input: 'Hi', user: ANA, session });
    await first.harness.close();
    const database = await openDatabase(store, systemClock, []);
    const undo = ['usage', 'user_usage', 'usage_backlog'].map((table) => `DROP TABLE longrein_${table}`);
    await database.transaction(
      [...undo, "UPDATE longrein_migrations SET name = 'undone' WHERE name = 'usage'"].map((it) => new Sql(it)),
    );
    await database.close();

    const { harness } = await openAgent(answer, { store });
    await harness.execute({ input: 'Hi', user: ANA, session: 'a' });
    await harness.sessions.delete('b', { user: ANA });
    for (const rows of await Promise.all([harness.usage({ by: 'user' }), harness.usage({ by: 'user' })]))
      expect(rows).toMatchObject([{ tenant: 'north', user: 'ana', ...figures(4) }]);
  });
});

test('periods narrow the totals and the list of runs, and retention forgets the user', async () => {
  const clock = testClock({ now: '2030-01-31T12:00:00Z' });
  const { harness } = await openAgent(answer, { clock });
  const january = await harness.execute({ input: 'Hi', user: ANA });
  await clock.advance('3d');
  const february = await harness.execute({ input: 'Hi', user: ANA });

  expect(await harness.usage({ by: ['month'] })).toMatchObject([{ month: '2030-01' }, { month: '2030-02' }]);
  expect(await harness.usage({ by: ['day'], until: '2030-02-03' })).toMatchObject([{ day: '2030-01-31', runs: 1 }]);
  expect(await harness.runs.list({ since: '1d' })).toMatchObject([{ id: february.id }]);
  expect(await harness.runs.list({ tenant: 'north', until: '2030-02-01' })).toMatchObject([{ id: january.id }]);
  await expect(harness.runs.list({ since: 'Tuesday' })).rejects.toMatchObject({ code: 'invalid_filter' });
  await expect(harness.usage({ by: ['week'] })).rejects.toMatchObject({ code: 'invalid_filter' });

  await harness.store.prune({ olderThan: '1d' });
  const rows = await harness.usage({ by: ['month', 'user'] });
  expect(rows.map(({ user, runs }) => [user, runs])).toEqual([
    [undefined, 1],
    ['ana', 1],
  ]);
});

test('usage and export take a permission, which holds in one tenant', async () => {
  const { harness } = await openAgent(answer, { roles: { admin: ['usage:read', 'users:export'] } });
  for (const user of [ANA, SOUTH_ANA]) await harness.execute({ input: 'Hi', user });
  const admin = harness.as({ ...BOB, roles: ['admin'] });

  expect(await admin.usage({ by: 'tenant' })).toMatchObject([{ tenant: 'north', runs: 1 }]);
  expect(Object.keys(unzipSync(await admin.export(ANA)))).toContain('user.json');
  const ana = harness.as(ANA);
  for (const refused of [
    () => admin.usage({ tenant: 'south' }),
    () => admin.export(SOUTH_ANA),
    ana.usage,
    () => ana.export(ANA),
  ])
    await expect(refused()).rejects.toMatchObject({ code: 'forbidden' });
});

test('an id that exists only in a tenant is neither erased nor exported without it', async () => {
  const { harness } = await openAgent(answer);
  await harness.execute({ input: 'Hi', user: ANA });
  await harness.submit({ input: 'Hi', user: SOUTH_ANA });

  await expect(harness.erase({ id: 'ana' })).rejects.toThrow('in the tenant "north" and in the tenant "south"');
  await expect(harness.export({ id: 'ana', tenant: 'east' })).rejects.toThrow('no user "ana" in the tenant "east"');
  expect(await harness.runs.list({ user: ANA })).toHaveLength(1);
});

test("an export holds every plug-in's data of one user, with real values and safe names", async () => {
  const tools = [testTool('refund', 'write')];
  const { harness } = await openAgent(byStep(calling(['refund', { id: 'o-17' }]), 'Done.'), { tools });
  const attachments = [{ data: Buffer.from('Total: 12'), mediaType: 'text/plain', name: 'bill.txt' }];
  const input = 'Refund o-17. My card is 4111 1111 1111 1111.';
  const run = await harness.execute({ input, user: ANA, session: '../../up', attachments });
  await harness.execute({ input: 'Only Bob says this.', user: BOB });
  await harness.memory.add({ user: ANA, text: 'Likes tea.' });
  await harness.feedback.give(run.id, { score: 1, comment: 'Quick work.' });

  const files = Object.entries(unzipSync(await harness.export(ANA))).map(([path, data]) => [path, strFromU8(data)]);
  const textOf = (part) => files.find(([path]) => path.includes(part))?.[1];
  expect(textOf('sessions/')).toContain(input);
  expect(textOf('bill.txt')).toBe('Total: 12');
  expect(textOf('memories.json')).toContain('Likes tea.');
  expect(textOf('feedback.json')).toContain('Quick work.');
  expect(textOf('effects.json')).toContain('o-17');
  expect(textOf('audit.json')).toContain('refund');
  expect(JSON.parse(textOf('usage.json'))).toMatchObject([{ user: 'ana', runs: 1 }]);
  expect(files.join()).not.toContain('Only Bob');
  expect(files.flatMap(([path]) => path.split('/'))).not.toContain('..');
});
