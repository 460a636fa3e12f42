// The routes behind the pages for prompts, tools, memory and evals.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'longrein/client';
import { expect, test, vi } from 'vitest';
import { onEachStore } from '../support/stores.ts';
import { PETS } from './pets.ts';
import { serveShop } from './shop.ts';

const roles = { admin: ['tools:write', 'prompts:*', 'evals:*', 'sessions:read'], keeper: ['call:pets'] };

async function asAdmin(config = {}, tenant?: string) {
  const shop = await serveShop({ roles, ...config });
  const clientOf = async (user) => createClient({ url: shop.url, token: await shop.harness.token(user) });
  const api = await clientOf({ id: 'ada', tenant, roles: ['admin'] });
  const order = (more = {}) => ({
    text: JSON.stringify({
      name: 'order',
      description: 'An order.',
      http: { url: `http://${shop.host}/order` },
      ...more,
    }),
  });
  return { ...shop, api, clientOf, order, pets: { text: PETS, baseUrl: `http://${shop.host}` } };
}

test('a change of a prompt that names stale versions does nothing, and the history says who did what', async () => {
  const { api } = await asAdmin();
  await api.prompts.publish('returns', 'Two.');
  await api.prompts.publish('returns', 'Three.', { canary: 0.5 });
  const seen = { stable: 2, canary: 3 };
  const stale = { status: 409, code: 'prompt_changed' };
  await api.prompts.rollback('returns', { seen });
  await expect(api.prompts.rollback('returns', { seen })).rejects.toMatchObject(stale);
  await api.prompts.publish('returns', 'Unseen.', { canary: 0.5 });
  await expect(api.prompts.promote('returns', { seen })).rejects.toMatchObject(stale);
  await expect(api.prompts.publish('returns', 'Five.', { seen })).rejects.toMatchObject(stale);
  expect(await api.prompts.get('returns')).toMatchObject({ stable: 2, canary: { version: 4 } });
  await api.prompts.rollback('returns', { to: 1, seen: { stable: 2, canary: 4 } });
  expect(
    (await api.prompts.history('returns')).map((each) => [each.action, each.by, each.stable, each.canary?.version]),
  ).toEqual([
    ['file', undefined, 1, undefined],
    ['publish', 'ada', 2, undefined],
    ['publish', 'ada', 2, 3],
    ['rollback', 'ada', 2, undefined],
    ['publish', 'ada', 2, 4],
    ['rollback', 'ada', 1, undefined],
  ]);
});

test("a canary's counts go on over a new share, and start again when it is published anew", async () => {
  const { api, harness } = await asAdmin({ agent: { prompt: 'returns' } });
  const runs = () => api.compare('returns').then(({ stable, canary }) => stable.runs + canary.runs);
  await api.prompts.publish('returns', 'Two.', { canary: 0.5 });
  await Promise.all([1, 2, 3].map(() => harness.execute({ input: 'Quote this' })));
  await api.prompts.publish('returns', 'Two.', { canary: 0.8 });
  expect(await runs()).toBe(3);
  await api.prompts.rollback('returns');
  await sleep(2);
  await api.prompts.publish('returns', 'Two.', { canary: 0.5 });
  expect(await runs()).toBe(0);
});

test('a tool is tried before it is live, and a write only when that is meant', async () => {
  vi.stubEnv('SHOP_TOKEN', 'a-secret-of-the-shop');
  const { api, order, pets, received, harness } = await asAdmin();
  const draft = { ...pets, secret: 'SHOP_TOKEN', operations: ['getPet', 'deletePet'] };
  const trial = (more) => api.declarations.trial('pets', { ...draft, args: { id: 7 }, ...more });
  expect(await trial({ tool: 'getPet' })).toEqual({ result: { status: 'shipped' } });
  await expect(trial({ tool: 'getPet', args: { id: 'seven' } })).rejects.toThrow('do not fit');
  await expect(trial({ tool: 'deletePet' })).rejects.toThrow('is a write');
  const elsewhere = order({ http: { url: 'http://shop.invalid/order' } });
  await expect(api.declarations.trial('order', { ...elsewhere, tool: 'order', args: {} })).rejects.toThrow(
    'allowed host',
  );
  expect(received).toEqual([{ url: '/pets/7', authorization: 'Bearer a-secret-of-the-shop' }]);
  await trial({ tool: 'deletePet', writes: true });
  expect(received).toHaveLength(2);
  expect((await harness.tools.list()).map(({ name }) => name)).not.toContain('getPet');
});

test("only an OpenAPI document's chosen operations go live, and writes are closed until a role opens them", async () => {
  const { api, pets, order, clientOf, received, host } = await asAdmin();
  expect((await api.declarations.preview('pets', { text: PETS })).operations).toEqual([
    { name: 'getPet', method: 'GET', path: '/pets/{id}', isWrite: false },
    { name: 'deletePet', method: 'DELETE', path: '/pets/{id}', isWrite: true },
  ]);
  expect((await api.declarations.put('pets', pets)).tools).toEqual(['getPet']);
  await api.declarations.put('pets', { ...pets, prefix: 'shop_', operations: ['getPet', 'deletePet'] });
  await api.declarations.put('order', order({ http: { method: 'POST', url: `http://${host}/order` } }));
  for (const name of ['pets', 'order']) await api.declarations.assign(name, { agents: ['main'] });
  const [anybody, keeper] = [await clientOf({ id: 'u1' }), await clientOf({ id: 'u2', roles: ['keeper'] })];
  for (const name of ['shop_deletePet', 'order'])
    await expect(anybody.tools.call(name, { id: 7 })).rejects.toMatchObject({ status: 404 });
  expect(received).toEqual([]);
  await anybody.tools.call('shop_getPet', { id: 7 });
  await keeper.tools.call('shop_deletePet', { id: 7 });
  expect(received).toHaveLength(2);
});

test('a replaced declaration stays with its agents, and a stale change of it is refused', async () => {
  const { api, order } = await asAdmin();
  await api.declarations.put('order', { ...order(), version: '' });
  const { version } = await api.declarations.assign('order', { agents: ['main'] });
  expect((await api.declarations.put('order', { ...order({ description: 'New.' }), version })).agents).toEqual([
    'main',
  ]);
  for (const change of [
    () => api.declarations.put('order', { ...order(), version: '' }),
    () => api.declarations.assign('order', { agents: [], version }),
    () => api.declarations.delete('order', { version }),
  ])
    await expect(change()).rejects.toMatchObject({ status: 409, code: 'declaration_changed' });
});

test("a tenant's exports can be added again, under another name", async () => {
  const { api, order, pets } = await asAdmin({}, 'acme');
  for (const draft of [order(), { ...pets, prefix: 'p_', operations: ['deletePet'] }]) {
    const { yaml, tools } = await api.declarations.put('first', draft);
    await api.declarations.delete('first');
    expect(await api.declarations.put('second', { text: yaml })).toMatchObject({ tools, yaml });
  }
});

test('a config may name an added tool, which then cannot be removed', async () => {
  const { api, order, folder, host } = await asAdmin();
  await api.declarations.put('order', order());
  const next = await asAdmin({ console: { tools: { folder, hosts: host } }, agent: { tools: ['order'] } });
  await expect(next.api.declarations.delete('order')).rejects.toThrow('gives "order" to the agent "main"');
  expect(await next.api.agents.list()).toEqual([{ name: 'main', tools: ['order'] }]);
});

test.each([
  ['a step', { steps: [{ key: 'look', tool: 'order' }] }],
  ['a compensation', { steps: [{ key: 'look', tool: 'check_policy', compensate: { tool: 'order' } }] }],
  ['code', { run: (flow) => flow.call('look', 'order', {}) }],
])('a tool that only %s of a workflow names cannot be removed', async (_, workflow) => {
  const { api, order, folder, host } = await asAdmin();
  await api.declarations.put('order', order());
  const next = await asAdmin({
    console: { tools: { folder, hosts: host } },
    workflows: [{ name: 'track', ...workflow }],
  });
  await expect(next.api.declarations.delete('order')).rejects.toThrow('gives "order" to the workflow "track"');
});

test("staff search a customer's memory, and a correction keeps its relations and names its version", async () => {
  const { api, clientOf } = await asAdmin();
  const ann = await clientOf({ id: 'ann' });
  const relations = [{ from: 'Parcel', type: 'ships from', to: 'Leeds' }];
  const { id } = await ann.memory.add({ text: 'The parcel ships from Leds.', relations });
  expect(await ann.memory.correct(id, { text: 'The parcel ships from Leeds.', version: 1 })).toMatchObject({
    relations,
  });
  for (const change of [
    () => ann.memory.correct(id, { text: 'Old.', version: 1 }),
    () => ann.memory.delete(id, { version: 1 }),
  ])
    await expect(change()).rejects.toMatchObject({ status: 409, code: 'memory_changed' });
  expect(await api.memory.search('parcel', { user: 'ann' })).toMatchObject([{ id, version: 2 }]);
  expect(await api.memory.graph({ from: 'Leeds', user: 'ann' })).toMatchObject(relations);
  const bob = await clientOf({ id: 'bob' });
  await expect(bob.memory.search('parcel', { user: 'ann' })).rejects.toMatchObject({ status: 403 });
  await expect(bob.memory.graph({ from: 'Leeds', user: 'ann' })).rejects.toMatchObject({ status: 403 });
});

onEachStore('saved evals', (newStore) => {
  test('hold the inputs, masked, and the calls, and page to their end', async () => {
    const { api, harness } = await asAdmin({ store: await newStore() });
    const report = await harness.evals.run([{ input: 'Refund card 4111 1111 1111 1111' }]);
    for (let n = 0; n < 52; n++) await harness.evals.save({ ...report, id: `eval_${n}` });
    const [{ inputs, trials }] = (await api.evals.get('eval_0')).cases;
    expect(inputs).toEqual([expect.stringMatching(/^Refund card (?!4111 1111 1111)/)]);
    expect(trials[0].calls.map(({ tool }) => tool)).toEqual(['check_policy', 'check_policy', 'refund']);
    const first = await api.evals.list();
    const rest = await api.evals.list({ before: first.at(-1).id });
    expect([first.length, new Set([...first, ...rest].map(({ id }) => id)).size]).toEqual([50, 52]);
  });
});
