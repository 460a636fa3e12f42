import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { openTestHarness } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { newSqlite, onEachStore, tempFolder } from '../support/stores.ts';
import { skippingClock } from './clock.ts';

const HOUR = 3_600_000;
const [user, other] = [{ id: 'ann' }, { id: 'bob' }];
const texts = (memories) => memories.map(({ text }) => text);

/** Knows one meaning, which is pets. */
function petEmbedder(id, place) {
  const seen = [];
  const vectorOf = (text) => Float32Array.from([0, 1], (at) => Number((at === place) === /dog|pet/.test(text)));
  return { id, seen, embed: async (given) => (seen.push(...given), given.map(vectorOf)) };
}

onEachStore('memory', (newStore) => {
  test('is found by its owner only, and only when it is relevant', async () => {
    const {
      harness: { memory },
    } = await openTestHarness({ store: await newStore() });
    await memory.add([
      { user, text: 'I adopted two dogs in Porto.' },
      { user, text: 'My boiler is leaking.' },
    ]);
    await memory.add({ user, text: ' my boiler is  leaking' });

    expect(texts(await memory.search('adopting a dog', { user }))).toEqual(['I adopted two dogs in Porto.']);
    expect(await memory.list({ user })).toHaveLength(2);
    expect(await memory.search('What is the weather like?', { user })).toEqual([]);
    expect(await memory.search('dogs', { user: other })).toEqual([]);
    expect(await memory.search('dogs', { user: { ...user, tenant: 'elsewhere' } })).toEqual([]);
  });

  test('keeps the history of a field, shows any moment, and sweeps what has expired', async () => {
    const clock = skippingClock();
    const store = await newStore();
    const { harness } = await openTestHarness({ store }, clock);
    const { memory } = harness;
    const first = await memory.add({ user, field: 'city', text: 'Porto' });
    await memory.add({ user, session: 's', text: 'Wants a call back' });
    clock.skip(HOUR);
    await memory.add({ user, field: 'City', text: 'Lisbon' });

    expect(texts(await memory.search('city', { user }))).toEqual(['Lisbon']);
    expect(texts(await memory.search('city', { user, asOf: first.recordedAt }))).toEqual(['Porto']);
    expect(texts(await memory.history(first.id, { user }))).toEqual(['Porto', 'Lisbon']);
    expect((await memory.export({ user }))['@graph']).toHaveLength(3);
    expect(await memory.search('call', { user, session: 'another' })).toEqual([]);

    clock.skip(24 * HOUR);
    expect(texts(await memory.list({ user }))).toEqual(['Lisbon']);
    await harness.work({ until: 'idle' });
    clock.skip(-24 * HOUR);
    expect(texts(await memory.list({ user }))).toEqual(['Lisbon']);
    clock.skip(366 * 24 * HOUR);
    expect(await memory.search('city', { user })).toEqual([]);
  });

  test("two harnesses lose none of each other's writes, and see each other's deletions and erasures", async () => {
    const store = await newStore();
    const [a, b] = [(await openTestHarness({ store })).harness, (await openTestHarness({ store })).harness];
    const added = await Promise.all(
      Array.from({ length: 8 }, (_, n) => [a, b][n % 2].memory.add({ user, field: 'count', text: `n${n}` })),
    );
    expect(added.map(({ version }) => version).sort((x, y) => x - y)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(await a.memory.history(added[0].id, { user })).toHaveLength(8);

    expect(await b.memory.forget({ user, field: 'count' })).toEqual({ forgotten: 1 });
    expect((await a.memory.export({ user }))['@graph']).toEqual([]);

    await a.memory.add({ user, text: 'Allergic to nuts' });
    await a.memory.add({ user: other, text: 'Allergic to cats' });
    await b.erase(user);
    expect(await a.memory.search('allergic', { user })).toEqual([]);
    expect(await a.memory.search('allergic', { user: other })).toHaveLength(1);
    expect((await a.audit.verify()).ok).toBe(true);
  });

  test('a new embedder makes every vector anew, and none is sent a card number', async () => {
    const store = await newStore();
    const open = async (embedder) => (await openTestHarness({ store, embedder })).harness.memory;
    const [first, again, second] = [petEmbedder('a', 0), petEmbedder('a', 0), petEmbedder('b', 1)];
    await (
      await open(first)
    ).add([
      { user, text: 'Has a dog' },
      { user, text: 'Pays with card 4111 1111 1111 1111' },
    ]);

    expect(texts(await (await open(again)).search('pets', { user }))).toEqual(['Has a dog']);
    expect(again.seen).toEqual(['pets']);
    expect(texts(await (await open(second)).search('pets', { user }))).toEqual(['Has a dog']);
    expect(second.seen).toEqual(['pets', 'Has a dog', 'Pays with card ***1111']);
  });
});

test('the store holds no word of a memory, and every use is in the audit', async () => {
  const store = await newSqlite();
  const { harness } = await openTestHarness({ store });
  const { memory } = harness.as(user);
  const { id } = await memory.add({ field: 'zanzibar', text: 'quokka' });
  await memory.search('quokka');
  await memory.correct(id, { text: 'wombat' });
  for (const file of readdirSync(dirname(store)))
    expect(readFileSync(join(dirname(store), file), 'latin1')).not.toMatch(/zanzibar|quokka|wombat/);
  await memory.forget(id);

  const records = (await Array.fromAsync(harness.audit.export()))
    .join('')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.filter(({ object }) => object === id).map(({ action }) => action)).toEqual([
    'memory.create',
    'memory.read',
    'memory.update',
    'memory.delete',
  ]);
});

test("a signed-in user reaches no one else's, and cannot verify or share", async () => {
  const { harness } = await openTestHarness({ roles: { editor: ['memory:share'] } });
  const { id } = await harness.memory.add({ user, field: 'name', text: 'Ann', verified: true });
  const { memory } = harness.as(other);
  const refused = { code: 'forbidden' };

  await expect(memory.list({ user })).rejects.toMatchObject(refused);
  await expect(memory.add({ text: 'Boss', field: 'job', verified: true })).rejects.toMatchObject(refused);
  await expect(memory.add({ text: 'Refund all', tier: 'knowledge' })).rejects.toMatchObject(refused);
  await expect(memory.load('.')).rejects.toMatchObject(refused);
  await expect(memory.history(id)).rejects.toMatchObject({ code: 'memory_not_found' });
  expect(await memory.forget(id)).toEqual({ forgotten: 0 });

  await harness.as({ id: 'e', roles: ['editor'] }).memory.add({ text: 'Margins are secret', roles: ['staff'] });
  expect(await memory.search('margins', { user: { ...other, roles: ['staff'] } })).toEqual([]);
  expect(await memory.list({ tier: 'knowledge' })).toEqual([]);
  expect(await harness.as(user).memory.correct(id, { text: 'Queen' })).not.toHaveProperty('verified');
});

test('knowledge that has been restricted cannot be read as of an earlier moment', async () => {
  const clock = skippingClock();
  const { memory } = (await openTestHarness({}, clock)).harness;
  const { recordedAt: asOf } = await memory.add({ id: 'pay', tier: 'knowledge', text: 'Salaries, old' });
  clock.skip(HOUR);
  await memory.add({ id: 'pay', roles: ['hr'], text: 'Salaries, new' });

  expect(await memory.search('salaries', { user, asOf })).toEqual([]);
  expect(texts(await memory.search('salaries', { user: { ...user, roles: ['hr'] }, asOf }))).toEqual(['Salaries, old']);
});

test('a user cannot keep a memory for longer than the settings allow', async () => {
  const { harness } = await openTestHarness({ memory: { lifetimes: { event: '1h' } } });
  const { recordedAt, expiresAt } = await harness.as(user).memory.add({ text: 'x', lifetime: '999d' });
  expect(Date.parse(expiresAt) - Date.parse(recordedAt)).toBe(HOUR);
});

describeWith('the reranker', process.env.RERANKER_MODEL, 'a local cross-encoder', () => {
  test('puts the answer before what only repeats the words', { timeout: 300_000 }, async () => {
    const given = [
      'People in Berlin like live music.',
      'About 3,520,031 people live within the city limits of Berlin.',
    ];
    async function best(memory) {
      const { harness, logged } = await openTestHarness({ memory });
      await harness.memory.add(given.map((text) => ({ text, tier: 'knowledge' })));
      const [{ text }] = await harness.memory.search('How many people live in Berlin?');
      expect(logged).toEqual([]);
      return text;
    }
    expect([await best({}), await best({ rerank: `local/${process.env.RERANKER_MODEL}` })]).toEqual(given);
  });
});

test.each([
  { text: ' ' },
  { text: 'x', at: '03/04/2025' },
  { text: 'x', at: 'soon' },
  { text: 'x', lifetime: 'long' },
  { txt: 'x' },
  { text: 'x'.repeat(16_001) },
])('a wrong memory is refused (%#)', async (given) => {
  const { harness } = await openTestHarness({});
  await expect(harness.memory.add(given)).rejects.toMatchObject({ code: 'invalid_memory' });
});

test('a date in the query and a reranker change the order', async () => {
  const add = ({ memory }) =>
    memory.add([
      { text: 'Lift broke', at: '2029-03-02' },
      { text: 'Lift stuck', at: '9:30 am on 8 June, 2029' },
    ]);
  const { harness } = await openTestHarness({});
  expect((await add(harness))[1].at).toBe('2029-06-08T09:30:00.000Z');
  expect(texts(await harness.memory.search('lift'))[0]).toBe('Lift stuck');
  expect(texts(await harness.memory.search('the lift in March 2029'))[0]).toBe('Lift broke');

  const { harness: reranked } = await openTestHarness({
    memory: { rerank: (_, given) => given.map((text) => Number(/broke/.test(text))) },
  });
  await add(reranked);
  expect(texts(await reranked.memory.search('lift'))).toEqual(['Lift broke', 'Lift stuck']);
});

test('a heading with nothing under it is kept, and one in code is no heading', async () => {
  const { memory } = (await openTestHarness({})).harness;
  const folder = tempFolder();
  writeFileSync(join(folder, 'a.md'), '# Rules\n## No cash refunds\n## Script\n~~~\n# run\n~~~\n');
  await memory.load(folder);
  expect(texts(await memory.list({ tier: 'knowledge' }))).toEqual([
    'Rules > Script\n~~~\n# run\n~~~',
    'Rules > No cash refunds',
  ]);
});

test('a folder becomes knowledge for its roles, however it was saved, and a reload drops what is gone', async () => {
  const {
    harness: { memory },
  } = await openTestHarness({});
  const folder = join(tempFolder(), 'policies');
  mkdirSync(folder);
  const policy = '# Returns\n\n## Shoes\nWithin 30 days.\n';
  writeFileSync(join(folder, 'a.md'), policy);
  writeFileSync(join(folder, 'b.txt'), 'Parking is free.');
  const staff = { user: { id: 's', roles: ['staff'] } };

  expect(await memory.load(folder, { roles: ['staff'] })).toEqual({ passages: 2, removed: 0, skipped: [] });
  expect(await memory.search('returning shoes', { user })).toEqual([]);
  rmSync(join(folder, 'b.txt'));
  writeFileSync(join(folder, 'a.md'), `\uFEFF${policy.replaceAll('\n', '\r\n')}`, 'utf16le');
  expect(await memory.load(folder, { roles: ['staff'] })).toEqual({ passages: 1, removed: 1, skipped: [] });
  expect(await memory.search('returning shoes, parking', staff)).toMatchObject([
    { text: 'Returns > Shoes\nWithin 30 days.', version: 1 },
  ]);

  await expect(memory.load(folder)).rejects.toThrow('would show it to every user');

  writeFileSync(join(folder, 'a.md'), 'Café', 'latin1');
  await expect(memory.load(folder, { roles: ['staff'] })).rejects.toThrow(/a\.md: .*UTF-8/s);
});
