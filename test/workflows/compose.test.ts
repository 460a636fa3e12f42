import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineWorkflow } from '../../src/index.ts';
import { testClock } from '../../src/testing/index.ts';
import { byStep, calling, openAgent, openTestHarness, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';

const roles = { clerk: ['claims:pay'], bank: ['runs:signal'] };
const [ANA, CLERK] = [{ id: 'ana' }, { id: 'cy', roles: ['clerk'] }];
const code = (expected: string) => ({ code: expected });

function payout(paid: unknown[] = [], more = {}) {
  return defineWorkflow({
    name: 'payout',
    description: 'Pays a claim.',
    inputSchema: z.object({ amount: z.number().positive(), currency: z.string().default('EUR') }),
    permissions: ['claims:pay'],
    async run(flow, input) {
      if (input.amount > 100 && !(await flow.ask('check', 'Pay?')).approved) return 'denied';
      await flow.step('pay', () => paid.push(input));
      return `paid ${input.amount} ${input.currency}`;
    },
    ...more,
  });
}

const payments = defineWorkflow({
  name: 'payments',
  permissions: [],
  run: async (flow) => [await flow.receive('first', 'paid'), await flow.receive('second', 'paid', { within: '1d' })],
});

test('a user starts only what their permissions open, and only with input that fits', async () => {
  const closed = defineWorkflow({ name: 'closed', run: () => 'ran' });
  const { harness } = await openAgent(() => 'Hi.', {
    roles,
    workflows: [payout(), closed, payments],
    agent: { permissions: ['claims:pay'] },
  });
  const [ana, clerk] = [harness.as(ANA), harness.as(CLERK)];

  for (const task of [{ workflow: 'payout' }, { workflow: 'closed' }, { agent: 'main' }, {}]) {
    await expect(ana.submit({ ...task, input: { amount: 1 } })).rejects.toMatchObject(code('forbidden'));
    expect(() => ana.stream({ ...task, input: { amount: 1 } })).toThrow('may not start');
  }
  await expect(clerk.execute({ workflow: 'payout', input: { amount: -1 } })).rejects.toThrow(
    /"payout" is wrong: amount/,
  );
  expect(await harness.runs.list()).toEqual([]);

  expect((await clerk.execute({ workflow: 'payout', input: { amount: 5 } })).output).toBe('paid 5 EUR');
  expect((await clerk.execute({ input: 'Hello' })).text).toBe('Hi.');
  expect((await ana.execute({ workflow: 'payments', input: {} })).status).toBe('waiting');
  expect((await harness.execute({ workflow: 'closed', input: {} })).output).toBe('ran');
});

test('an agent calls a workflow as a tool, and a user without its permission is not offered it', async () => {
  const paid = [];
  const script = byStep(calling(['payout', { amount: 0 }]), calling(['payout', { amount: 500 }]), 'Paid.');
  const { harness, model } = await openAgent(script, {
    roles,
    workflows: [payout(paid)],
    agent: { tools: [{ workflow: 'payout' }] },
  });
  const { waits } = await harness.execute({ input: 'Pay.', user: CLERK });
  expect((await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR })).text).toBe('Paid.');
  expect(resultsSeen(model)).toEqual([expect.stringContaining('are wrong'), 'paid 500 EUR']);

  await harness.execute({ input: 'Pay.', user: ANA });
  expect(model.requests.at(-1).tools).toEqual([]);
  expect(paid).toEqual([{ amount: 500, currency: 'EUR' }]);
});

onEachStore('workflows that compose', (newStore) => {
  test('a child workflow waits across a restart, gets real values, and gives its output', async () => {
    const [paid, store] = [[], await newStore()];
    const input = { amount: 500, currency: 'to 4111 1111 1111 1111' };
    const claim = { name: 'claim', steps: [{ key: 'pay', workflow: 'payout', input: '{{input}}' }] };
    const config = { store, roles, workflows: [claim, payout(paid)] };
    const first = await openTestHarness(config);
    const { id, waits } = await first.harness.execute({ workflow: 'claim', input, user: CLERK });
    await first.harness.close();

    const { harness } = await openTestHarness(config);
    const run = await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
    expect(run).toMatchObject({ id, status: 'completed', output: expect.stringContaining('paid 500') });
    expect(paid).toEqual([input]);
  });

  test('signals that come early are kept in order, a repeated one is dropped, and a late one is refused', async () => {
    const { harness } = await openTestHarness({ store: await newStore(), workflows: [payments] });
    const { id } = await harness.submit({ workflow: 'payments', input: {} });
    for (const data of [1, 'again']) await harness.signal(id, 'paid', data, { id: 'a' });
    await harness.signal(id, 'other', 3);
    expect((await harness.resume(id)).waits).toMatchObject([{ kind: 'timer', signal: 'paid' }]);

    expect((await harness.signal(id, 'paid', 2)).output).toEqual([1, 2]);
    await expect(harness.signal(id, 'paid', 3)).rejects.toMatchObject(code('run_ended'));
  });
});

test('a wait for a signal can time out, takes a permission, and unread signals have a limit', async () => {
  const clock = testClock();
  const { harness } = await openTestHarness({ clock, roles, workflows: [payments] }, clock);
  const { id } = await harness.as(ANA).execute({ workflow: 'payments', input: {} });
  await expect(harness.as(ANA).signal(id, 'paid')).rejects.toMatchObject(code('forbidden'));
  const stranger = harness.as({ id: 'bank', roles: ['bank'], tenant: 'other' });
  await expect(stranger.signal(id, 'paid')).rejects.toMatchObject(code('run_not_found'));
  for (let n = 0; n < 100; n++) await harness.signal(id, 'noise');
  await expect(harness.signal(id, 'noise')).rejects.toMatchObject(code('too_many_signals'));

  await harness.as({ id: 'bank', roles: ['bank'] }).signal(id, 'paid', 1);
  await clock.advance('1d');
  expect(await harness.runs.get(id)).toMatchObject({ status: 'completed', output: [1, null] });
});

test('an event hands its attachments to the task', async () => {
  const { harness, model } = await openAgent(() => 'Read.', { events: { mail: [{ agent: 'main' }] } });
  const attachments = [{ data: Buffer.from('Total: 12 euros'), mediaType: 'text/plain', name: 'bill.txt' }];
  const [{ id }] = await harness.emit({ type: 'mail', id: 'm1', attachments });
  await harness.resume(id);
  expect(JSON.stringify(model.requests[0].messages)).toContain('Total: 12 euros');
});

const IBAN = 'DE89 3704 0044 0532 0130 00';

/** An agent that passes the amount of each message, and the session's IBAN, to a workflow with a step to approve. */
async function openPayingDesk(run = (flow, input) => flow.tool('pay', 'pay', input)) {
  const inputSchema = z.object({ claim: z.string(), amount: z.number(), iban: z.string() });
  const pay = testTool('pay', 'write', undefined, { inputSchema, once: ['claim'], approval: true });
  const workflow = payout([], { inputSchema, permissions: [], run });
  function script({ messages }) {
    const [iban] = /\[IBAN_\w+#\w+\]/.exec(JSON.stringify(messages));
    const [, amount, claim = 'c'] =
      /^Pay (\d+)(?: for (\w+))?/.exec(messages.findLast(({ note }) => !note).content) ?? [];
    return amount ? calling(['payout', { claim, amount: Number(amount), iban }]) : 'Noted.';
  }
  const replies = [];
  const { harness } = await openAgent(script, {
    tools: [pay],
    workflows: [workflow],
    agent: { tools: [{ workflow: 'payout' }] },
    hooks: { onReply: ({ text }) => void replies.push(text) },
  });
  const write = (input, more = {}) => harness.execute({ input, session: 's', user: ANA, whenBusy: 'join', ...more });
  return { harness, write, replies, paid: () => pay.execute.mock.calls.map(([args]) => args) };
}

test('a workflow as a tool gets the real value from an upload, once the user has confirmed it', async () => {
  const { harness, write, replies, paid } = await openPayingDesk();
  const attachments = [{ data: Buffer.from(`Transfer to ${IBAN}`), mediaType: 'text/plain' }];
  const { waits } = await write('Pay 70', { attachments });
  expect(waits).toMatchObject([{ tool: 'payout', confirm: 'user' }]);
  const confirmed = await harness.decide(waits[0].id, { action: 'approve', user: ANA });
  expect(confirmed.waits).toMatchObject([{ tool: 'pay', args: { iban: '***3000' } }]);
  await expect
    .poll(() => replies)
    .toEqual([expect.stringContaining('confirm'), expect.stringContaining('needs approval')]);
  await harness.decide(confirmed.waits[0].id, { action: 'approve', ...OPERATOR });
  expect(paid()).toEqual([{ claim: 'c', amount: 70, iban: IBAN }]);
});

test('a new amount replaces the approval that an earlier turn left open in a workflow', async () => {
  const { harness, write, paid } = await openPayingDesk();
  await write(`Pay 100 to ${IBAN}`);
  await write('Pay 50 instead');
  await expect.poll(() => harness.waits.list()).toMatchObject([{ args: { amount: 50 } }]);
  await harness.decide((await harness.waits.list())[0].id, { action: 'approve', ...OPERATOR });
  expect(paid()).toMatchObject([{ amount: 50 }]);
});

test('it does so while the new call still waits for its confirmation, and leaves other claims alone', async () => {
  const { harness, write } = await openPayingDesk();
  const attachments = [{ data: Buffer.from(`Transfer to ${IBAN}`), mediaType: 'text/plain' }];
  const confirm = ({ waits }) => harness.decide(waits[0].id, { action: 'approve', user: ANA });
  await confirm(await write('Pay 70 for a', { attachments }));
  const [old] = (await confirm(await write('Pay 100 for b'))).waits;
  await write('Pay 50 for b');
  await expect(harness.decide(old.id, { action: 'approve', ...OPERATOR })).rejects.toThrow('a newer call');
  expect(await harness.waits.list({ order: 'oldest' })).toMatchObject([
    { tool: 'pay', args: { claim: 'a' } },
    { tool: 'payout', confirm: 'user', args: { amount: 50 } },
  ]);
});

test("a workflow's question shows that the customer has changed their mind, and what they ask for now", async () => {
  const { harness, write } = await openPayingDesk((flow, { amount, iban }) => flow.ask('ok', `${amount} to ${iban}?`));
  const [old] = (await write(`Pay 100 to ${IBAN}`)).waits;
  await write('Pay 50 instead');
  expect(await harness.waits.get(old.id)).toMatchObject({
    since: [{ text: 'Pay 50 instead' }],
    related: [{ args: { question: '50 to ***3000?' } }],
  });
  const stale = harness.decide(old.id, { action: 'approve', version: old.version, ...OPERATOR });
  await expect(stale).rejects.toMatchObject(code('wait_changed'));
});

test('a marked value reaches a workflow whole, and stays hidden from its approver', async () => {
  const find = testTool('find', 'read', () => ({ passport: 'XK4471902B' }), { sensitive: ['passport'] });
  const book = testTool('book', 'write', undefined, { approval: true });
  const inputSchema = z.object({ id: z.string() });
  const workflow = payout([], { inputSchema, permissions: [], run: (flow, input) => flow.tool('book', 'book', input) });
  const passOn = ({ messages }) => calling(['payout', { id: /\[[^\]]+#\w+\]/.exec(messages.at(-1).content)[0] }]);
  const { harness } = await openAgent([calling('find'), passOn, 'Booked.'], {
    tools: [find, book],
    workflows: [workflow],
    agent: { tools: ['find', { workflow: 'payout' }] },
  });
  await harness.execute({ input: 'Book it.' });
  const [wait] = await harness.waits.list();
  expect(wait.args).toEqual({ id: '***' });
  await harness.decide(wait.id, { action: 'approve', ...OPERATOR });
  expect(book.execute.mock.calls[0][0]).toEqual({ id: 'XK4471902B' });
});
