// `longrein/client`, and through it the routes of each resource.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { createClient } from '../../src/client/index.ts';
import { later, ToolError } from '../../src/index.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { serveAgent } from './support.ts';

async function connect(script, config = {}, options = {}) {
  const served = await serveAgent(script, { roles: { admin: ['*'] }, ...config });
  const clientOf = (user) => createClient({ url: served.url, token: () => served.harness.token(user), ...options });
  return { ...served, ann: clientOf({ id: 'ann' }), admin: clientOf({ id: 'sam', roles: ['admin'] }) };
}

test('a run waits, staff decide, and the audit shows it', async () => {
  const refund = testTool('refund', 'write', undefined, { approval: true });
  const { ann, admin } = await connect(byStep(calling('refund'), 'Paid.'), { tools: [refund] });
  const run = await ann.execute({ input: 'Refund', session: 'a/b ü' });
  const [wait] = await admin.waits.list({ kind: 'approval' });
  await expect(ann.decide(wait.id, { action: 'approve' })).rejects.toMatchObject({ status: 403, code: 'forbidden' });
  expect(await admin.decide(wait.id, { action: 'approve' })).toMatchObject({ id: run.id, text: 'Paid.' });
  await expect(admin.decide(wait.id, { action: 'approve' })).rejects.toMatchObject({ status: 409 });
  expect(await admin.runs.list({ user: 'ann', status: 'completed' })).toHaveLength(1);
  expect((await ann.sessions.messages('a/b ü')).map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'tool',
    'assistant',
  ]);

  await expect(ann.audit.records()).rejects.toMatchObject({ status: 403 });
  expect(await admin.audit.records({ user: 'ann' })).toContainEqual(
    expect.objectContaining({ action: 'tool.call', object: 'refund' }),
  );
  await ann.sessions.delete('a/b ü');
  expect([await ann.sessions.list(), (await admin.audit.verify()).ok]).toEqual([[], true]);
});

test('a request whose answer is lost is sent again, and writes once', async () => {
  const refund = testTool('refund', 'write', undefined, { shown: true });
  let requests = 0;
  async function losingEveryOther(url, init) {
    const response = await fetch(url, init);
    if (++requests % 2 === 0) return response;
    await response.text();
    throw new TypeError('The connection broke.');
  }
  const { ann } = await connect(byStep(calling('refund'), 'Paid.'), { tools: [refund] }, { fetch: losingEveryOther });
  expect((await ann.execute({ input: 'Refund' })).text).toBe('Paid.');
  expect(await ann.tools.call('refund', { id: '2' })).toBe('done');
  expect([requests, refund.execute.mock.calls.length]).toEqual([4, 2]);
});

test('tools are listed, found and called', async () => {
  const failing = testTool('track_parcel', 'read', () => Promise.reject(new ToolError('No such parcel.')), {
    shown: true,
  });
  const { ann } = await connect([], { tools: [failing, testTool('search', 'read', () => undefined, { shown: true })] });
  expect((await ann.tools.search('parcel'))[0].name).toBe('track_parcel');
  expect(await ann.tools.call('search')).toBeNull();
  await expect(ann.tools.call('track_parcel')).rejects.toMatchObject({ status: 422, code: 'tool_failed' });
  await expect(ann.tools.call('search', { id: 1 })).rejects.toMatchObject({ status: 400 });
  const { paths } = await ann.request('GET', '/v1/tools/openapi.json');
  expect(Object.keys(paths)).toEqual((await ann.tools.list()).map(({ name }) => `/v1/tools/${name}`));
});

test("a direct call does not get past the agent's rules for that tool", async () => {
  const refund = testTool('refund', 'write', undefined, { inputSchema: z.object({ amount: z.number() }) });
  const agent = { guardrails: { calls: [{ tools: ['refund'], field: 'amount', max: 100 }] } };
  const { ann } = await connect([], { tools: [refund], agent });
  await ann.tools.call('refund', { amount: 5000 }).catch(() => {});
  expect(refund.execute).not.toHaveBeenCalled();
});

test('prompts and imports take their permissions', async () => {
  const { ann, admin } = await connect([]);
  const history = [{ role: 'user', content: 'Hi' }];
  await expect(ann.prompts.publish('tone', 'Be rude.')).rejects.toMatchObject({ status: 403 });
  await expect(ann.sessions.import('s', history)).rejects.toMatchObject({ status: 403 });
  await admin.sessions.import('s', history);
  expect(await admin.sessions.messages('s')).toEqual(history);
  await admin.prompts.publish('tone', 'Be kind.');
  expect((await admin.prompts.publish('tone', 'Be brief.', { canary: '10%' })).canary).toEqual({
    version: 2,
    share: 0.1,
  });
  expect((await admin.prompts.promote('tone')).stable).toBe(2);
  await admin.prompts.rollback('tone');
  expect((await admin.prompts.get('tone')).text).toBe('Be kind.');
});

test('a file is a download for its owner alone, and never a page', async () => {
  const report = testTool('report', 'read', (_, call) =>
    call.artifacts.put({ name: '报告 "1".html', data: '<b>1</b>' }),
  );
  const { ann, admin, signIn } = await connect(byStep(calling('report'), 'Here.'), { tools: [report] });
  const [{ id }] = (await ann.execute({ input: 'Report' })).artifacts;
  expect(await (await ann.artifacts.get(id)).text()).toBe('<b>1</b>');
  await expect(admin.artifacts.get(id)).rejects.toMatchObject({ status: 404 });
  const { headers } = await (await signIn({ id: 'ann' })).send(`/v1/artifacts/${id}`);
  expect(headers.get('content-disposition')).toMatch(/^attachment; filename\*=UTF-8''%E6%8A%A5/);
  expect(headers.get('content-security-policy')).toContain('sandbox');
});

test('a callback needs only its own token, counts once, and shows nothing of the run', async () => {
  let token;
  const ship = testTool('ship', 'write', (_, call) => ((token = call.callbackToken), later()));
  const { ann, url } = await connect(byStep(calling('ship'), 'Shipped.'), { tools: [ship] });
  const run = await ann.execute({ input: 'Ship' });
  const callBack = (given) => fetch(`${url}/v1/callbacks/${given}`, { method: 'POST', body: '{"result":"ok"}' });
  expect((await callBack(`${token}x`)).status).toBe(401);
  expect([await (await callBack(token)).json(), await (await callBack(token)).json()]).toEqual([
    { accepted: true },
    { accepted: false },
  ]);
  await vi.waitFor(
    async () =>
      expect(await ann.runs.list({ session: run.session })).toContainEqual(
        expect.objectContaining({ text: 'Shipped.' }),
      ),
    5000,
  );
});

describe('a stream with nothing to say', () => {
  const finished = 'data: {"type":"run.finished","run":{"status":"completed"}}\n\n';

  /** Each of the first connections is held for `heldMs`, and then cut. The last one ends the run. */
  async function connectionsUntilEnd(silent: number, heldMs: number) {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    let connections = 0;
    const start = (controller) => setTimeout(() => controller.error(new Error('cut')), heldMs);
    const fetch = async () => new Response(++connections > silent ? finished : new ReadableStream({ start }));
    const events = Array.fromAsync(createClient({ url: '', fetch }).runs.events('run_1'));
    await Promise.all([events, vi.advanceTimersByTimeAsync(600_000)]);
    return connections;
  }

  test('outlasts a proxy that cuts it every half minute', async () => {
    expect(await connectionsUntilEnd(8, 30_000)).toBe(9);
  });

  test('is opened again when even its heartbeats have stopped', { timeout: 10_000 }, async () => {
    expect(await connectionsUntilEnd(1, 3_600_000)).toBe(2);
  });
});
