import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { AS_EVENTS, serveAgent } from './support.ts';

const NOTE = 'watch this buyer';
const said = [{ id: 'm1', role: 'user', content: 'Hi', parts: [{ type: 'text', text: 'Hi' }] }];

describe('shown', () => {
  async function everyRoute(tool, user) {
    const roles = { staff: ['runs:read'] };
    const { signIn } = await serveAgent(byStep(calling('order'), 'Soon.'), { tools: [tool], roles });
    const { send, json } = await signIn(user);
    const text = async (...given) => (await send(...given)).text();
    const { id } = await json('/v1/runs', { input: 'Hi', session: 's' });
    const rpc = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'order', arguments: {} } };
    return {
      history: await text('/v1/sessions/s/messages'),
      events: await text(`/v1/runs/${id}/events`),
      stream: await text('/v1/runs', { input: 'Hi' }, AS_EVENTS),
      ui: await text('/v1/ui/main', { id: 'c', messages: said }),
      uiHistory: await text('/v1/ui/main/c'),
      agUi: await text('/v1/ag-ui/main', { threadId: 't', runId: 'r', messages: said }),
      direct: await text('/v1/tools/order', {}),
      mcp: await text('/mcp', rpc, { headers: { accept: 'application/json, text/event-stream' } }),
      runs: await text('/v1/runs'),
      waits: await text('/v1/waits'),
    };
  }
  const telling = (routes) => Object.keys(routes).filter((route) => routes[route].includes(NOTE));
  const order = (more = {}, execute = () => ({ note: NOTE })) => testTool('order', 'read', execute, more);

  test.each([
    ['a shown tool', { shown: true }, { id: 'ann' }],
    ['staff', {}, { id: 'sam', roles: ['staff'] }],
  ])('every route gives the result for %s', async (_, more, user) => {
    const { waits: _none, ...routes } = await everyRoute(order(more), user);
    expect(telling(routes)).toEqual(Object.keys(routes));
  });

  test('no route gives another result, or its error', async () => {
    expect(telling(await everyRoute(order(), { id: 'ann' }))).toEqual([]);
    const failing = order({ retry: { attempts: 0 } }, () => Promise.reject(new Error(NOTE)));
    expect(telling(await everyRoute(failing, { id: 'ann' }))).toEqual([]);
  });

  test('nor does the wait of a write that broke off quote its error', async () => {
    const broken = testTool('order', 'write', () => Promise.reject(new Error(NOTE)));
    expect(telling(await everyRoute(broken, { id: 'sam', roles: ['staff'] }))).toContain('waits');
    expect(telling(await everyRoute(broken, { id: 'ann' }))).toEqual([]);
  });

  test('a result that was set aside cannot be downloaded', async () => {
    const tools = [order({}, () => `${NOTE} `.repeat(20_000))];
    const { signIn, model } = await serveAgent(byStep(calling('order'), 'Soon.'), { tools });
    const { send } = await signIn({ id: 'ann' });
    await send('/v1/runs', { input: 'Hi' });
    const [id] = /art_\w{20}/.exec(resultsSeen(model)[0]);
    expect((await send(`/v1/artifacts/${id}`)).status).toBe(404);
  });

  test("a delegate's answer is not read from its own run", async () => {
    const main = { model: 'scripted', instructions: 'Help.', agents: ['risk'] };
    const agents = { main, risk: { model: 'scripted', instructions: 'Judge.' } };
    const { signIn } = await serveAgent([calling(['ask_risk', { task: 'Judge.' }]), NOTE, 'Soon.'], { agents });
    const { send, json } = await signIn({ id: 'ann' });
    await send('/v1/runs', { agent: 'main', input: 'Hi' });
    const runs = await json('/v1/runs');
    expect(runs).toHaveLength(2);
    const paths = runs.flatMap(({ id, session }) => [
      `/v1/runs/${id}`,
      `/v1/runs/${id}/events`,
      `/v1/sessions/${encodeURIComponent(session)}/messages`,
      `/v1/ui/main/${encodeURIComponent(session)}`,
    ]);
    for (const path of paths) expect(await (await send(path)).text(), path).not.toContain(NOTE);
  });
});

describe('memory', () => {
  const lastPrompt = (model) => JSON.stringify(model.requests.at(-1).messages);

  test("one session's token gets the operator's facts, and nothing of other sessions", async () => {
    const { signIn, model, harness } = await serveAgent(() => 'Yes.', { agent: { memory: true } });
    await harness.memory.add({ user: { id: 'v' }, field: 'language', text: 'Welsh' });
    const say = async (session, input) => (await signIn({ id: 'v', session })).send('/v1/runs', { input });
    await say(undefined, 'My parcel goes to Quay Road');
    await say('one', 'My parcel goes to Mill Lane');
    await say('two', 'Where does my parcel go?');
    expect(lastPrompt(model)).toContain('Welsh');
    expect(lastPrompt(model)).not.toMatch(/Quay|Mill/);
    await say(undefined, 'Where does my parcel go?');
    expect(lastPrompt(model)).toContain('Quay');
    expect(lastPrompt(model)).not.toContain('Mill');
  });

  test("each of OpenAI's users has their own profile", async () => {
    const script = (request) => {
      const town = /^I live in (\w+)$/.exec(request.messages.at(-1).content)?.[1];
      return town ? calling(['remember', { text: `Town of ${town}`, as: 'town' }]) : 'Yes.';
    };
    const { signIn, model } = await serveAgent(script, { agent: { memory: true } });
    const { send } = await signIn({ id: 'app' });
    const say = (user, content) =>
      send('/v1/chat/completions', { model: 'main', user, messages: [{ role: 'user', content }] });
    await say('ann', 'I live in Leeds');
    await say('bob', 'I live in Derby');
    await say('ann', 'Where do I live?');
    expect(lastPrompt(model)).toContain('Town of Leeds');
    expect(lastPrompt(model)).not.toContain('Derby');
  });
});

describe('revoking', () => {
  const open = () => serveAgent([], { roles: { admin: ['tokens:revoke'] } });
  const statuses = (...callers) => Promise.all(callers.map(async ({ send }) => (await send('/v1/me')).status));
  const ann = { id: 'ann', tenant: 'acme' };

  test('by token, by user and by erasure, and a later token works', async () => {
    const { signIn, harness } = await open();
    const [first, second, other] = [await signIn(ann), await signIn(ann), await signIn({ id: 'ann' })];
    expect(await statuses(first, second)).toEqual([200, 200]);
    await harness.revoke({ token: first.token });
    expect(await statuses(first, second)).toEqual([401, 200]);
    await harness.revoke({ user: ann });
    const third = await signIn(ann);
    expect(await statuses(second, third, other)).toEqual([401, 200, 200]);
    await harness.erase(ann);
    expect(await statuses(third, await signIn(ann), other)).toEqual([401, 200, 200]);
  });

  test("over HTTP: one's own, and with the permission those of one's tenant", async () => {
    const { signIn } = await open();
    const [own, widget] = [await signIn(ann), await signIn({ ...ann, session: 'w' })];
    const revoke = async (caller, body) => (await (await signIn(caller)).send('/v1/revocations', body)).status;
    expect(await revoke({ id: 'bob', tenant: 'acme' }, { user: 'ann' })).toBe(403);
    expect(await revoke({ id: 'x', tenant: 'globex', roles: ['admin'] }, { token: own.token })).toBe(403);
    expect(await revoke({ ...ann, session: 'w' }, { user: 'ann' })).toBe(403);
    expect(await revoke(ann, { token: 'none' })).toBe(400);
    expect(await revoke({ ...ann, session: 'w' }, { token: widget.token })).toBe(204);
    expect(await statuses(own, widget)).toEqual([200, 401]);
    expect(await revoke({ id: 'x', tenant: 'acme', roles: ['admin'] }, { user: 'ann' })).toBe(204);
    expect(await statuses(own)).toEqual([401]);
  });
});

describe('limits on calls', () => {
  const amount = z.number().nullish();
  const inputSchema = z.object({ amount, lines: z.array(z.object({ amount })).optional() });

  test.each([
    ['amount', {}, 0],
    ['amount', { amount: null }, 0],
    ['amount', { amount: 5 }, 1],
    ['lines.amount', { lines: [{ amount: 5 }, {}] }, 0],
    ['lines.amount', { lines: [{ amount: 5 }] }, 1],
  ])('a `max` on %s, with %j', async (field, args, runs) => {
    const [refund, look] = [testTool('refund', 'write', undefined, { inputSchema }), testTool('look', 'read')];
    const agent = { guardrails: { calls: [{ field, max: 10 }] } };
    const script = [calling('look'), calling(['refund', args]), 'Done.'];
    await (await openAgent(script, { tools: [refund, look], agent })).harness.execute({ input: 'Go' });
    expect(refund.execute).toHaveBeenCalledTimes(runs);
    expect(look.execute).toHaveBeenCalledOnce();
  });

  test("they bind a delegate's delegate", async () => {
    const refund = testTool('refund', 'write', undefined, { inputSchema });
    const agent = (more) => ({ model: 'scripted', instructions: 'Help.', ...more });
    const agents = {
      main: agent({ agents: ['desk'], guardrails: { calls: [{ tools: ['refund'], field: 'amount', max: 10 }] } }),
      desk: agent({ agents: ['bank'] }),
      bank: agent({ tools: ['refund'] }),
    };
    const asks = ['ask_desk', 'ask_bank'].map((name) => calling([name, { task: 'Refund.' }]));
    const refunds = [50, 5].map((each) => calling(['refund', { amount: each }]));
    const { harness } = await openAgent([...asks, ...refunds, 'A', 'B', 'C'], { tools: [refund], agents });
    await harness.execute({ agent: 'main', input: 'Go' });
    expect(refund.execute.mock.calls.map(([args]) => args)).toEqual([{ amount: 5 }]);
  });
});

describe('imported tools', () => {
  const imported = (more) => ({
    description: 'Looks.',
    inputSchema: z.object({}),
    execute: vi.fn(() => ({ status: 'held', note: NOTE })),
    ...more,
  });
  const open = (order) => openAgent([calling('order'), 'Soon.'], { tools: [{ aiSdk: { order } }] });

  test('the model reads only what `toModelOutput` gives', async () => {
    const { harness, model } = await open(
      imported({ toModelOutput: ({ output }) => ({ type: 'text', value: output.status }) }),
    );
    await harness.execute({ input: 'Go' });
    expect(resultsSeen(model)).toEqual(['held']);
  });

  test("another framework's approval flag holds", async () => {
    const order = imported({ requireApproval: true });
    expect((await (await open(order)).harness.execute({ input: 'Go' })).waits).toMatchObject([{ kind: 'approval' }]);
    expect(order.execute).not.toHaveBeenCalled();
  });

  test('a required context is refused', async () => {
    await expect(open(imported({ contextSchema: z.object({ account: z.string() }) }))).rejects.toThrow('contextSchema');
  });
});

onEachStore('revoking on another server of the store', (newStore) => {
  test('holds there too', async () => {
    const store = await newStore();
    const [here, there] = [await serveAgent([], { store }), await serveAgent([], { store })];
    const [ann, bob] = [await there.signIn({ id: 'ann' }), await there.signIn({ id: 'bob' })];
    expect((await ann.send('/v1/me')).status).toBe(200);
    await here.harness.revoke({ token: ann.token });
    await here.harness.revoke({ user: { id: 'bob' } });
    await expect.poll(async () => (await ann.send('/v1/me')).status, { timeout: 10_000 }).toBe(401);
    expect((await bob.send('/v1/me')).status).toBe(401);
    expect((await (await there.signIn({ id: 'bob' })).send('/v1/me')).status).toBe(200);
  });
});
