import { readdirSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { ModelError } from '../../src/index.ts';
import { openAgent } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { serveShop } from './shop.ts';

async function asAdmin(config = {}) {
  const shop = await serveShop({ roles: { admin: ['tools:write', 'runs:read'] }, ...config });
  const admin = await shop.signIn({ id: 'admin', roles: ['admin'] });
  const put = (body, name = 'orders') => admin.json(`/v1/declarations/${name}`, body, { method: 'PUT' });
  const url = `http://${shop.host}/orders`;
  const declare = (more, name?) =>
    put({ text: JSON.stringify({ name: 'orders', description: 'Orders.', http: { url }, ...more }) }, name);
  return { ...shop, admin, put, declare, ordersUrl: url };
}

test('only HTTP tools are taken, to listed hosts and with listed secrets', async () => {
  vi.stubEnv('SHOP_TOKEN', 'a-secret-of-the-shop');
  const { declare, ordersUrl: url, folder, url: other } = await asAdmin();
  const refused = [
    [{ http: undefined, process: { command: 'true' } }, 'cannot have `process`'],
    [{ reconcile: { http: { url: other } } }, 'cannot have `reconcile`'],
    [{ http: { url: other } }, 'not an allowed host'],
    [{ http: { url, redirect_origins: [other] } }, 'not an allowed host'],
    [
      { http: { url, auth: { oauth2: { token_url: other, client_id: 'a', client_secret: 'b' } } } },
      'not an allowed host',
    ],
    [{ http: { url, auth: { bearer: '${PATH}' } } }, '${PATH} is not open'],
    [{ http: { url, auth: { credential: 'crm' } } }, "users' own credentials"],
    [{ description: '${SHOP_TOKEN}' }, 'outside of `auth`'],
    [{ http: { url, method: 'FETCH' } }, 'method'],
    [{ name: 'refund' }, 'two tools are named'],
  ];
  for (const [more, cause] of refused)
    expect(await declare(more)).toMatchObject({ status: 400, detail: expect.stringContaining(cause) });
  expect(readdirSync(folder)).toEqual([]);
});

test('adding tools takes a permission, and a config that allows it', async () => {
  const { signIn } = await asAdmin();
  const user = await signIn({ id: 'u1' });
  expect((await user.send('/v1/declarations/orders', { text: '' }, { method: 'PUT' })).status).toBe(403);
  expect(await (await asAdmin({ console: {} })).declare({})).toMatchObject({ code: 'tools_closed' });
});

test("an OpenAPI document's tools outlive the server, stay with their agent, and can be removed", async () => {
  const { put, admin, ordersUrl: baseUrl, folder, host } = await asAdmin();
  const document = (get) => JSON.stringify({ openapi: '3.1.0', info: { title: 'Shop' }, paths: { '/open': { get } } });
  expect((await put({ text: document({ $ref: 'other.yaml' }), baseUrl })).detail).toContain('another file');
  expect(await put({ text: document({ operationId: 'list_open' }), baseUrl })).toMatchObject({ tools: ['list_open'] });
  await admin.json('/v1/declarations/orders', { agents: ['main'] }, { method: 'PATCH' });

  const next = await asAdmin({ console: { tools: { folder, hosts: host } } });
  expect((await next.admin.json('/v1/agents'))[0].tools).toContain('list_open');
  expect(await next.harness.tools.call('list_open')).toEqual({ status: 'shipped' });
  await next.admin.send('/v1/declarations/orders', undefined, { method: 'DELETE' });
  expect(readdirSync(folder)).toEqual([]);
  expect((await next.admin.json('/v1/agents'))[0].tools).not.toContain('list_open');
});

test("a step's request is the one that the model got, masked, and for its tenant only", async () => {
  const { harness, admin, model, signIn } = await asAdmin();
  await harness.execute({ input: 'Quote this', session: 's' });
  const run = await harness.execute({ input: 'Refund my order', session: 's' });
  const path = (number) => `/v1/runs/${run.id}/requests/${number}`;
  for (const [index, { instructions, messages }] of model.requests.slice(1).entries())
    expect(await admin.json(path(index + 1))).toMatchObject(JSON.parse(JSON.stringify({ instructions, messages })));
  expect((await admin.send(path(4))).status).toBe(404);
  expect((await (await signIn({ id: 'admin', tenant: 'other', roles: ['admin'] })).send(path(1))).status).toBe(404);

  const paid = await harness.execute({ input: 'Quote card 4111 1111 1111 1111' });
  const { messages } = await admin.json(`/v1/runs/${paid.id}/requests/1`);
  expect(messages[0].content).toMatch(/^Quote card (?!4111 1111)/);
});

onEachStore("the console's lists", (newStore) => {
  test("a tenant's runs come newest first and page without gaps, under every mix of filters", async () => {
    const agents = Object.fromEntries(
      ['a', 'b', 'c'].map((name) => [name, { model: 'scripted', instructions: 'Go.' }]),
    );
    const play = ({ messages }) =>
      messages[0].content === 'fail' ? new ModelError('bad_model_request', 'No.', '') : 'Ok.';
    const { harness } = await openAgent(play, { store: await newStore(), agents });
    const tasks = Array.from({ length: 40 }, (_, n) => ({
      agent: 'aabac'[n % 5],
      input: n % 3 ? 'pass' : 'fail',
      user: { id: `u${n % 2}`, tenant: n % 7 ? 'big' : 'small' },
    }));
    await Promise.all(tasks.map((task) => harness.execute(task)));
    const all = await harness.runs.list();
    for (const tenant of ['big', 'small'])
      for (const agent of [undefined, 'b', 'none'])
        for (const status of [undefined, ['failed'], ['completed', 'failed', 'failed']]) {
          const paged = [];
          for (let page; page?.length !== 0; paged.push(...page))
            page = await harness.runs.list({ tenant, agent, status, limit: 4, before: paged.at(-1)?.id });
          const fits = (run) =>
            run.user.tenant === tenant && run.agent === (agent ?? run.agent) && (status?.includes(run.status) ?? true);
          expect(paged).toEqual(all.filter(fits));
        }
  });
});
