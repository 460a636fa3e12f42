import { defineTool } from 'longrein';
import { expect, test, vi } from 'vitest';
import * as z from 'zod';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const roles = { customer: ['orders:refund'], staff: ['waits:decide'], boss: ['*'] };
const [customer, staff] = [
  { id: 'u1', roles: ['customer'] },
  { id: 's9', roles: ['staff'] },
];
const APPROVE = { action: 'approve', ...OPERATOR };

const refundTool = (more = {}) =>
  defineTool({
    name: 'refund_order',
    description: 'Refund one order of the signed-in customer.',
    inputSchema: z.object({ orderId: z.string(), customerId: z.string() }),
    effect: 'write',
    bind: { customerId: 'user.id' },
    permissions: ['orders:refund'],
    approval: true,
    execute: vi.fn(() => 'refunded'),
    ...more,
  });
const refund = (orderId = '17') => ['refund_order', { orderId, customerId: 'somebody else' }];
const refunded = (tool) => tool.execute.mock.calls.map(([args]) => `${args.customerId}/${args.orderId}`);

async function ask(more = {}, config = {}, script = byStep(calling(refund()), 'Done.')) {
  const tool = refundTool(more);
  const opened = await openAgent(script, { tools: [tool], roles, ...config });
  const run = await opened.harness.execute({ input: 'Refund order 17', user: customer, session: 's' });
  return { ...opened, tool, run, waitId: run.waits[0]?.id };
}

onEachStore('an approval', (newStore) => {
  test('runs the first program, across a restart', async () => {
    const store = await newStore();
    const first = await ask({}, { store });
    expect(first.run.waits).toMatchObject([
      { kind: 'approval', tool: 'refund_order', args: { orderId: '17', customerId: 'u1' } },
    ]);
    expect(first.model.requests[0].tools[0].inputSchema).toMatchObject({ required: ['orderId'] });
    expect(JSON.stringify(first.model.requests[0].tools)).not.toContain('customerId');
    await first.harness.close();

    const { harness } = await openAgent(byStep('', 'Done.'), { tools: [first.tool], roles, store });
    expect(await harness.waits.list()).toEqual(first.run.waits);
    expect(await harness.decide(first.waitId, { action: 'approve', user: staff })).toMatchObject({
      status: 'completed',
      text: 'Done.',
      waits: [],
    });
    expect(refunded(first.tool)).toEqual(['u1/17']);
  });

  test('is decided once when two processes decide at once', async () => {
    const store = await newStore();
    const { harness, tool, waitId } = await ask({}, { store });
    const other = await openAgent(byStep('', 'Done.'), { tools: [tool], roles, store });
    const outcomes = await Promise.allSettled([harness, other.harness].map((each) => each.decide(waitId, APPROVE)));
    expect(outcomes.map((outcome) => outcome.reason?.code ?? outcome.value.status).toSorted()).toEqual([
      'completed',
      'wait_closed',
    ]);
    expect(refunded(tool)).toEqual(['u1/17']);
  });

  test('in the background lets the conversation go on, and its outcome starts a new turn', async () => {
    const script = [calling(refund()), 'I have asked.', calling(refund()), 'Still waiting.', 'It is refunded.'];
    const { harness, tool, run, model, waitId } = await ask(
      { approval: { background: true } },
      { store: await newStore() },
      script,
    );
    expect(run).toMatchObject({ status: 'completed', text: 'I have asked.', waits: [{ background: true }] });
    await harness.execute({ input: 'Well?', user: customer, session: 's' });
    expect([resultsSeen(model), (await harness.waits.list()).length]).toEqual([
      Array(2).fill(expect.stringMatching(/^Pending/)),
      1,
    ]);

    const followUp = await harness.decide(waitId, APPROVE);
    expect([followUp.text, refunded(tool)]).toEqual(['It is refunded.', ['u1/17']]);
    expect(model.requests.at(-1).messages.at(-1).content).toMatch(
      /pending call call_1 of refund_order has finished.*"refunded"/,
    );
    expect((await harness.runs.list()).map(({ status }) => status)).toEqual(Array(3).fill('completed'));
  });
});

test('a denial reaches the model with its note, and a late yes is not for the next call', async () => {
  const { harness, tool, model, waitId } = await ask({}, {}, [calling(refund()), calling(refund())]);
  const again = await harness.decide(waitId, { action: 'deny', note: 'Too old.', ...OPERATOR });
  expect(resultsSeen(model)).toEqual(['Not run: a person denied this call. Their note: Too old.']);
  await expect(harness.decide(waitId, APPROVE)).rejects.toMatchObject({ code: 'wait_closed' });
  expect([await harness.waits.list(), refunded(tool)]).toEqual([again.waits, []]);
});

test('an edit is validated and bound, and a wrong one leaves the wait open', async () => {
  const { harness, tool, model, waitId } = await ask();
  await expect(harness.decide(waitId, { ...APPROVE, args: { orderId: 18 } })).rejects.toMatchObject({
    code: 'invalid_decision',
  });
  await expect(harness.decide(waitId, { ...APPROVE, args: { orderId: '18', customerId: 'u2' } })).rejects.toThrow(
    /"customerId" is bound/,
  );
  await harness.decide(waitId, { ...APPROVE, args: { orderId: '18', customerId: 'u1' } });
  expect([refunded(tool), resultsSeen(model)]).toEqual([
    ['u1/18'],
    [expect.stringContaining('a person changed the arguments')],
  ]);
});

test.each([
  ['the customer', { user: customer }, true, 'forbidden'],
  ["another tenant's staff", { user: { ...staff, tenant: 'other' } }, true, 'wait_not_found'],
  ['nobody', {}, true, 'invalid_decision'],
  ['an undefined user', { user: undefined, operator: true }, true, 'invalid_user'],
  ['staff without the named permission', { user: staff }, { by: 'refunds:approve' }, 'forbidden'],
  ['the asker, where that is shut out', { user: { id: 'u1', roles: ['boss'] } }, { self: false }, 'forbidden'],
])('%s may not approve', async (_, who, approval, code) => {
  const { harness, tool, waitId } = await ask({ approval });
  await expect(harness.decide(waitId, { action: 'approve', ...who })).rejects.toMatchObject({ code });
  expect([refunded(tool), (await harness.waits.list()).length]).toEqual([[], 1]);
});

test.each([
  ['false', () => false, 'completed'],
  ['true', () => true, 'waiting'],
  ['nothing', () => {}, 'waiting'],
  ['an error', () => Promise.reject(new Error('down')), 'waiting'],
])('`when` that gives %s', async (_, when, status) => {
  expect((await ask({ approval: { when } })).run.status).toBe(status);
});

test("an answer's approvals open together, and each runs when it has its yes", async () => {
  const { harness, tool, run } = await ask({}, {}, byStep(calling(refund('1'), refund('2')), 'Done.'));
  expect((await harness.decide(run.waits[1].id, APPROVE)).waits).toEqual([run.waits[0]]);
  expect(refunded(tool)).toEqual(['u1/2']);
  await harness.decide(run.waits[0].id, APPROVE);
  expect(refunded(tool)).toEqual(['u1/2', 'u1/1']);
});

test('a write before an approval in one answer is not run again', async () => {
  const mail = testTool('mail', 'write');
  const { harness, waitId } = await ask(
    {},
    { tools: [mail, refundTool()] },
    byStep(calling('mail', refund()), 'Done.'),
  );
  await harness.decide(waitId, APPROVE);
  expect(mail.execute).toHaveBeenCalledOnce();
});

test('an approval expires after 24 hours', async () => {
  const clock = new TestClock();
  const { harness, tool, model, waitId } = await ask({}, { clock });
  await clock.advance(86_400_000);
  await expect(harness.decide(waitId, APPROVE)).rejects.toMatchObject({ code: 'wait_closed' });
  await clock.until(harness.work({ until: 'idle' }));
  expect([refunded(tool), resultsSeen(model)]).toEqual([[], ['Not run: nobody approved this call in time.']]);
});

test('a task that interrupts replaces a run that waits for a person, and withdraws its approvals', async () => {
  const { harness, run, waitId } = await ask({}, {}, [calling(refund()), 'As you wish.']);
  expect(
    (await harness.execute({ input: 'Never mind', user: customer, session: 's', whenBusy: 'interrupt' })).text,
  ).toBe('As you wish.');
  expect(await harness.runs.get(run.id)).toMatchObject({ status: 'cancelled', error: { code: 'replaced' }, waits: [] });
  await expect(harness.decide(waitId, APPROVE)).rejects.toMatchObject({ code: 'wait_closed' });
});

test('roles that were taken away during the wait no longer count', async () => {
  const { harness, tool, model, waitId } = await ask(
    {},
    { resolveUser: (user) => ({ ...user, id: 'ignored', roles: [] }) },
  );
  expect((await harness.decide(waitId, APPROVE)).user).toEqual({ id: 'u1' });
  expect([refunded(tool), resultsSeen(model), model.requests.at(-1).tools]).toEqual([
    [],
    [expect.stringContaining('orders:refund')],
    [],
  ]);
});

test('a call whose tool has changed since its approval is asked about again', async () => {
  const store = await newSqlite();
  const { waitId } = await ask({}, { store });
  const changed = refundTool({ effect: 'idempotent' });
  const { harness } = await openAgent([], { tools: [changed], roles, store });
  expect((await harness.decide(waitId, APPROVE)).waits).toMatchObject([
    { message: expect.stringContaining('has changed') },
  ]);
  expect(refunded(changed)).toEqual([]);
});

test.each([
  ['a user without the permission', { user: { id: 'u2' } }, {}],
  ['the user local, where a sign-in is required', {}, { permissions: [], authRequired: true }],
  ['an identity that lacks a bound value', { user: customer }, { bind: { customerId: 'user.claims.account' } }],
])('a tool does not run for %s', async (_, who, more) => {
  const tool = refundTool({ approval: false, ...more });
  const { harness, model } = await openAgent([calling(refund()), 'Sorry.'], { tools: [tool], roles });
  await harness.execute({ input: 'Go', ...who });
  expect([refunded(tool), resultsSeen(model)]).toEqual([[], [expect.stringMatching(/^Not run/)]]);
});

test('a missing token is an authorization wait that the user can end, and a token is never stored', async () => {
  let token;
  const tool = testTool(
    'mail',
    'write',
    async (_, call) => `sent with ${(await call.credential('mail')).length} characters`,
  );
  const { harness } = await openAgent(byStep(calling('mail'), 'Sent.'), { tools: [tool], credentials: () => token });
  const run = await harness.execute({ input: 'Go', user: customer });
  expect(run.waits).toMatchObject([{ kind: 'authorization', credential: 'mail' }]);
  token = 'opensesame';
  expect((await harness.as(customer).decide(run.waits[0].id, { action: 'retry' })).text).toBe('Sent.');
  expect(JSON.stringify(await harness.runs.events(run.id))).not.toContain(token);
});
