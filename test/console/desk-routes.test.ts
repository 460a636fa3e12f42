import { expect, test } from 'vitest';
import { byStep, calling } from '../support/harness.ts';
import { refundTool, serveDesk, staff } from './staff.ts';

test("the desk's routes keep to the caller's tenant, and to their own waits unless they are staff", async () => {
  const { ask, signIn } = await serveDesk();
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const conversation = { user: 'ana', session: 'web-chat' };
  const sam = await signIn(staff('sam'));
  await sam.json('/desk/watch', { tab: 'a', case: { wait } });

  for (const outsider of [{ id: 'bob' }, { ...staff('eve'), tenant: 'other' }]) {
    const { json, send } = await signIn(outsider);
    expect(await json('/desk/queue?user=ana')).toEqual({ rows: [] });
    expect((await json('/desk/watch', { tab: 'b' })).viewers).toEqual([]);
    expect((await send('/desk/case', { wait })).status).toBe(404);
    expect((await send('/desk/watch', { tab: 'b', case: { wait } })).status).toBe(404);
    expect((await send('/desk/case', conversation)).status).toBe(outsider.tenant ? 404 : 403);
  }
  const ana = await signIn({ id: 'ana' });
  expect(await ana.json('/desk/case', { wait })).toMatchObject({ request: { allowed: [] } });
  expect((await ana.json('/desk/watch', { tab: 'c', case: { wait } })).viewers).toEqual([]);
  expect(await sam.json('/desk/case', conversation)).toMatchObject({ others: [{ id: wait }] });
});

test("a case offers only the actions that the approval's policy allows", async () => {
  const { ask, signIn } = await serveDesk({ refund: refundTool({ approval: { by: 'runs:read' } }) });
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const allowedTo = async (user) => (await (await signIn(user)).json('/desk/case', { wait })).request.allowed;
  expect(await allowedTo(staff('sam'))).toEqual([]);
  expect(await allowedTo(staff('kim', 'desk', 'lead'))).toEqual(['approve', 'deny']);
});

test('a watch answers at the first of two approvals, which leaves the queue as it was', async () => {
  const { ask, signIn, harness } = await serveDesk({ refund: refundTool({ approval: { count: 2 } }) });
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const { json } = await signIn(staff('sam'));
  const watch = { tab: 'a', queue: { shown: 1 }, case: { wait } };
  const first = await json('/desk/watch', watch);
  const next = json('/desk/watch', { ...watch, seen: first.stamp });
  await harness.decide(wait, { action: 'approve', user: staff('kim') });
  expect(await next).toMatchObject({ queue: first.queue, case: expect.not.stringMatching(`^${first.case}$`) });
});

test('a server stops without waiting for a watch', async () => {
  const { signIn, serving } = await serveDesk();
  const { json } = await signIn(staff('sam'));
  const { stamp } = await json('/desk/watch', { tab: 'a' });
  const watching = json('/desk/watch', { tab: 'a', seen: stamp }).catch(() => {});
  await json('/desk/queue');
  await expect(Promise.all([serving.close(), watching])).resolves.toHaveLength(2);
}, 15_000);

test("a sub-agent's approval is shown with the customer's own conversation", async () => {
  const agents = {
    main: { model: 'scripted', instructions: 'Lead.', agents: ['clerk'] },
    clerk: { model: 'scripted', instructions: 'Pay.', description: 'Pays.', tools: ['refund'] },
  };
  const script = (request) =>
    byStep(
      request.instructions.includes('Lead.')
        ? calling(['ask_clerk', { task: 'Refund A-1.' }])
        : calling(['refund', { order: 'A-1', amount: 5, reason: 'late' }]),
      'Done.',
    )(request);
  const { ask, signIn } = await serveDesk({ agents }, script);
  await ask('ana', 'Refund order A-1', { agent: 'main' });
  const { json } = await signIn(staff('sam'));
  const { rows } = await json('/desk/queue');
  expect(rows).toMatchObject([{ tool: 'refund' }]);
  const sessionOf = async () => (await json('/desk/case', { wait: rows[0].id })).session;
  expect(await sessionOf()).toBe('web-chat');
  await json(`/v1/waits/${rows[0].id}`, { action: 'approve' });
  expect(await sessionOf()).toBe('web-chat');
});
