// An approval belongs to its session: it outlives its turn, and only a withdrawal takes it back.
import { defineWorkflow } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import { expect, test } from 'vitest';
import { TestClock } from '../support/clock.ts';
import { calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const roles = { staff: ['waits:decide'], lead: ['waits:decide', 'pay:large'], boss: ['waits:decide', 'boss'] };
const ann = { id: 'ann' };
const [sam, sue, bob] = [
  { id: 'sam', roles: ['staff'] },
  { id: 'sue', roles: ['staff'] },
  { id: 'bob', roles: ['boss'] },
];
const YES = { action: 'approve', ...OPERATOR } as const;
const inputSchema = { type: 'object', properties: { claim: { type: 'string' }, amount: { type: 'number' } } };

/** A message that is a JSON list names the calls to make. Anything else is answered with what came last. */
function obey({ messages }) {
  const { role, content, note } = messages.at(-1);
  return role === 'user' && !note && content.startsWith('[') ? calling(...JSON.parse(content)) : `Re: ${content}`;
}
const pay = (amount = 100, claim = 'c1') => ['pay', { claim, amount }];

async function desk(more = {}, { tools = [], ...config } = {}) {
  const tool = testTool('pay', 'write', () => 'paid', { approval: true, inputSchema, ...more });
  const opened = await openAgent(obey, { tools: [tool, ...tools], roles, ...config });
  const say = (input, options = {}) =>
    opened.harness.execute({
      user: ann,
      session: 's',
      input: Array.isArray(input) ? JSON.stringify(input) : input,
      ...options,
    });
  return { ...opened, say, paid: () => tool.execute.mock.calls.map(([{ amount }]) => amount) };
}

onEachStore('an approval', (newStore) => {
  test('outlives a message, shows it to the approver, and can be read when it is closed', async () => {
    const { harness, say, paid, model } = await desk({}, { store: await newStore() });
    const first = await say([pay()]);
    const [{ id, version }] = first.waits;
    expect((await say('Thanks! My card is 4111 1111 1111 1111')).status).toBe('completed');
    expect(model.requests.at(-1).messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user']);
    expect(await harness.runs.get(first.id)).toMatchObject({ status: 'completed', waits: [{ id, background: true }] });
    const wait = await harness.waits.get(id);
    expect(wait).toMatchObject({ reason: { user: JSON.stringify([pay()]) }, since: [{ text: /^Thanks/ }] });
    expect(JSON.stringify(wait)).not.toContain('4111 1111');

    await expect(harness.decide(id, { ...YES, version })).rejects.toMatchObject({ code: 'wait_changed' });
    const outcome = await harness.as(sam).decide(id, { action: 'approve', version: wait.version, note: 'Fine.' });
    expect([outcome.text, paid()]).toEqual([expect.stringContaining('has finished'), [100]]);
    expect(await harness.waits.get(id)).toMatchObject({
      closed: { action: 'approve', by: { id: 'sam' }, note: 'Fine.' },
      outcome: { status: 'succeeded', runId: outcome.id },
    });
    await expect(harness.decide(id, YES)).rejects.toThrow(/was approved by "sam" at \d{4}/);
    await expect(harness.as({ id: 'eve' }).decide(id, { action: 'deny' })).rejects.not.toThrow(/sam/);
  });

  test('needs different people, and an edit starts their count again', async () => {
    const approval = { count: ({ amount }) => (amount > 5000 ? 2 : 1) };
    const { harness, say, paid } = await desk({ approval }, { store: await newStore() });
    const [{ id }] = (await say([pay()])).waits;
    const edit = (amount) => ({ action: 'approve', args: { claim: 'c1', amount } }) as const;
    expect((await harness.as(sam).decide(id, edit(9000))).waits).toMatchObject([
      { id, count: 2, args: { amount: 9000 }, approvals: [{ by: { id: 'sam' } }] },
    ]);
    await expect(harness.as(sam).decide(id, { action: 'approve' })).rejects.toMatchObject({ code: 'already_approved' });
    await harness.as(sue).decide(id, edit(8000));
    expect([(await harness.waits.get(id)).approvals, paid()]).toMatchObject([[{ by: { id: 'sue' } }], []]);
    await say('Hello?');
    await harness.as(sam).decide(id, edit(8000));
    expect(paid()).toEqual([8000]);
    expect((await harness.effects.list())[0].approvedBy).toEqual([{ id: 'sue' }, { id: 'sam' }]);
  });

  test('that three approve at once runs once, and the third is told', async () => {
    const { harness, say, paid } = await desk({ approval: { count: 2 } }, { store: await newStore() });
    const [{ id }] = (await say([pay()])).waits;
    const all = await Promise.allSettled(
      [sam, sue, bob].map((user) => harness.decide(id, { action: 'approve', user })),
    );
    expect([all.flatMap((each) => each.reason?.code ?? []), paid()]).toEqual([['wait_closed'], [100]]);
  });

  test('is listed oldest first, to the end, while the pages before are decided', async () => {
    const { harness, say } = await desk({}, { store: await newStore() });
    for (const session of 'abcde') await say([pay()], { session });
    const newest = await harness.waits.list();
    const seen = [];
    for (let page = await harness.waits.list({ order: 'oldest', limit: 2 }); page.length > 0;) {
      seen.push(...page.map(({ id }) => id));
      await harness.decide(seen.at(-1), YES);
      page = await harness.waits.list({ order: 'oldest', limit: 2, before: seen.at(-1) });
    }
    expect(seen).toEqual(newest.map(({ id }) => id).toReversed());
  });
});

const withdrawals = {
  'the user': [({ harness }, run) => harness.as(ann).decide(run.waits[0].id, { action: 'withdraw' }), ann],
  cancel: [({ harness }, run) => harness.as(ann).cancel(run.id), ann],
  'an interruption': [({ say }) => say('Stop', { whenBusy: 'interrupt' }), ann],
  'the model': [({ say }) => say([['withdraw_request', { call: 'call_1' }]]), 'model'],
};

test.each(Object.keys(withdrawals).flatMap((how) => [[how, false] as const, [how, true] as const]))(
  '%s withdraws an approval (after a message: %s)',
  async (how, afterMessage) => {
    const opened = await desk();
    const { harness, say, paid } = opened;
    const run = await say([pay()]);
    if (afterMessage) await say('Hm.');
    await withdrawals[how][0](opened, run);
    await expect(harness.decide(run.waits[0].id, YES)).rejects.toThrow(/was withdrawn by/);
    expect([await harness.waits.get(run.waits[0].id), paid()]).toMatchObject([
      { closed: { action: 'withdraw', by: withdrawals[how][1] }, outcome: { status: 'not-run' } },
      [],
    ]);
  },
);

test('staff cannot withdraw, and a cancel stops a call whose yes is only stored', async () => {
  const { harness, say, paid } = await desk({ approval: { background: true } });
  const run = await say([pay()]);
  const { id } = run.waits[0];
  await expect(harness.as(sam).decide(id, { action: 'withdraw' })).rejects.toMatchObject({ code: 'forbidden' });
  await harness.decide(id, { ...YES, drive: false });
  expect((await harness.waits.get(id)).closed).toMatchObject({ action: 'approve' });
  await harness.cancel(run.id);
  await harness.work({ until: 'idle' });
  expect([paid(), (await harness.waits.get(id)).outcome.status]).toEqual([[], 'not-run']);
});

test('a call with the same key replaces the open one, and others are shown beside it', async () => {
  const { harness, say } = await desk({ once: ['claim'] });
  const [old] = (await say([pay(100)])).waits;
  const [other] = (await say([pay(7, 'c2')])).waits;
  const [latest] = (await say([pay(50)])).waits;
  expect((await harness.waits.get(old.id)).closed.by).toBe('newer-call');
  expect((await harness.waits.get(latest.id)).related).toEqual([{ id: other.id, args: { claim: 'c2', amount: 7 } }]);
});

test('a call that is approved behind an open one is not lost when the user writes', async () => {
  const { harness, say, paid } = await desk();
  const { waits } = await say([pay(1), pay(2)]);
  await harness.decide(waits[1].id, YES);
  await say('Well?');
  await harness.work({ until: 'idle' });
  expect([paid(), (await harness.waits.get(waits[1].id)).outcome.status]).toEqual([[2], 'succeeded']);
  await harness.decide(waits[0].id, YES);
  expect(paid()).toEqual([2, 1]);
});

test('an approved call does not wait for a prompt, which can still be answered', async () => {
  let token;
  const mail = testTool('mail', 'read', (_, call) => call.credential('mail').then(() => 'sent'));
  const { harness, say, paid } = await desk({}, { tools: [mail], credentials: () => token });
  const [approval] = (await say([pay()])).waits;
  const [prompt] = (await say([['mail', {}]])).waits;
  expect([(await harness.decide(approval.id, YES)).status, paid()]).toEqual(['completed', [100]]);
  token = 'abc';
  expect((await harness.as(ann).decide(prompt.id, { action: 'retry' })).text).toContain('sent');
});

test('an approved call waits for an unknown outcome, whatever is written meanwhile', async () => {
  const wire = testTool('wire', 'write', () => Promise.reject(new Error('reset')));
  const { harness, say, paid } = await desk({}, { tools: [wire] });
  const [approval] = (await say([pay()])).waits;
  const [unknown] = (await say([['wire', {}]])).waits;
  await harness.decide(approval.id, YES);
  for (const input of ['Hello?', 'Anyone?']) expect((await say(input)).status).toBe('completed');
  await harness.work({ until: 'idle' });
  expect(paid()).toEqual([]);
  await harness.decide(unknown.id, { action: 'resolve', result: 'sent', ...OPERATOR });
  await harness.work({ until: 'idle' });
  expect(paid()).toEqual([100]);
});

test('an approved call whose outcome was unknown is tried again after later messages, under the same key', async () => {
  const keys: string[] = [];
  function execute(_args, { idempotencyKey }) {
    if (keys.push(idempotencyKey) === 1) throw new Error('reset');
    return 'paid';
  }
  const { harness, say } = await desk({ execute, once: ['claim'] });
  const [approval] = (await say([pay()])).waits;
  const [unknown] = (await harness.decide(approval.id, YES)).waits;
  await say('Hello?');
  // The model asks for the same call, which must not run beside the second try.
  await say([pay()]);
  expect(await harness.waits.get(unknown.id)).toMatchObject({ since: [{ text: 'Hello?' }, {}] });
  const told = await harness.as(sam).decide(unknown.id, { action: 'retry' });
  expect(told).toMatchObject({ status: 'completed', text: expect.stringContaining('has finished') });
  expect([keys, await harness.waits.list()]).toEqual([[keys[0], keys[0]], []]);
  expect(await harness.effects.list()).toMatchObject([{ outcome: 'succeeded' }]);
  expect((await harness.waits.get(approval.id)).outcome).toEqual({ status: 'succeeded', runId: told.id });
});

test('the user is told of an approval whose run makes way for a workflow before it has paused', async () => {
  const replies: string[] = [];
  const workflows = [defineWorkflow({ name: 'case', run: () => 'done' })];
  async function when() {
    await harness.submit({ user: ann, session: 's', workflow: 'case', input: {} });
    return true;
  }
  const hooks = { onReply: ({ text }) => void replies.push(text) };
  const { harness } = await desk({ approval: { when } }, { workflows, hooks });
  const stream = harness.stream({ user: ann, session: 's', agent: 'main', input: JSON.stringify([pay()]) });
  expect(await stream.toUIResponse().text()).toContain('needs approval');
  expect(await stream.result).toMatchObject({ status: 'completed', waits: [{ background: true }] });
  await expect.poll(() => replies).toEqual([expect.stringContaining('needs approval')]);
});

test('a call that was cancelled while its outcome was unknown cannot be tried again', async () => {
  const { harness, say } = await desk({ approval: undefined, execute: () => Promise.reject(new Error('reset')) });
  const { id } = await say([pay()]);
  expect((await harness.cancel(id)).waits).toMatchObject([{ actions: ['resolve', 'deny'] }]);
});

async function team(more = {}) {
  const agents = {
    front: { model: 'm', instructions: 'Talk.', agents: ['clerk'] },
    clerk: { model: 'm', instructions: 'Pay.', tools: ['pay'] },
  };
  const opened = await desk(more, { agents, models: { m: scriptedModel(obey) } });
  const say = (input) => opened.say(input, { agent: 'front' });
  return { ...opened, say, delegate: (call) => say([['ask_clerk', { task: JSON.stringify([call]) }]]) };
}

test('a child stays suspended while the conversation goes on, and its answer starts a turn', async () => {
  const { harness, say, delegate, paid } = await team();
  const [{ id }] = (await delegate(pay())).waits;
  await say('Thanks!');
  expect(await harness.waits.get(id)).toMatchObject({ version: 2, since: [{ text: 'Thanks!' }] });
  expect([await harness.decide(id, YES), paid()]).toMatchObject([{ agent: 'front', text: /Re: paid/ }, [100]]);
});

test.each([false, true])("each of a child's waits reaches the user (after a message: %s)", async (writes) => {
  const { harness, say, delegate } = await team({ approval: { confirm: true, by: 'boss' } });
  const [confirmation] = (await delegate(pay())).waits;
  if (writes) await say('Thanks!');
  await harness.as(ann).decide(confirmation.id, { action: 'approve' });
  const [approval] = await harness.waits.list();
  const told = async () =>
    (await Array.fromAsync(harness.sessions.events('s', { user: ann, follow: false }))).flatMap(
      ({ type, waitId, from, text }) => (waitId ? `${type} ${waitId}` : from === 'system' ? text : []),
    );
  await expect.poll(told).toHaveLength(5);
  await harness.decide(approval.id, YES);
  expect(await told()).toEqual([
    `wait.opened ${confirmation.id}`,
    expect.stringContaining('Please confirm'),
    expect.stringContaining('needs approval'),
    `wait.closed ${confirmation.id}`,
    `wait.opened ${approval.id}`,
    `wait.closed ${approval.id}`,
  ]);
});

test("a cancel, and another child's call with the same key, withdraw a suspended child's approval", async () => {
  const { harness, say, delegate, paid } = await team({ once: ['claim'] });
  await delegate(pay(100));
  const second = await delegate(pay(50));
  await harness.work({ until: 'idle' });
  expect((await harness.waits.list()).map(({ args }) => args.amount)).toEqual([50]);
  await say('Hm.');
  await harness.cancel(second.id);
  expect([await harness.waits.list(), paid()]).toEqual([[], []]);
});

test.each(['tool', 'question'])('a %s reminds, and escalates to further people', async (kind) => {
  const policy = { by: 'pay:large', remind: '4h', escalate: { after: '9h', by: 'boss' } } as const;
  const workflows = [
    defineWorkflow({ name: 'w', run: async (flow) => (await flow.ask('q', 'Pay?', policy)).approved }),
  ];
  const [clock, told, codes] = [new TestClock(), [], []];
  const hooks = { onWait: ({ wait }) => void told.push([wait.reminders, wait.escalatedTo]) };
  const log = ({ code }) => void codes.push(code);
  const { harness, say } = await desk({ approval: policy }, { clock, hooks, workflows, log });
  const [{ id }] = (await say([pay()], kind === 'tool' ? { agent: 'main' } : { workflow: 'w' })).waits;
  for (const hours of [4, 4, 1]) {
    await expect(harness.as(bob).decide(id, { action: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
    await clock.advance(hours * 3_600_000);
    await clock.until(harness.work({ until: 'idle' }));
  }
  expect(told).toEqual([
    [undefined, undefined],
    [1, undefined],
    [2, undefined],
    [2, 'boss'],
  ]);
  expect(codes).toContain('wait_escalated');
  expect((await harness.as(bob).decide(id, { action: 'approve' })).status).toBe('completed');
});

test('a question counts its approvers, and not the user who asked', async () => {
  const run = async (flow) => (await flow.ask('q', 'Pay?', { count: 2 })).approved;
  const { harness } = await desk({}, { workflows: [defineWorkflow({ name: 'w', run })] });
  const [{ id }] = (await harness.execute({ workflow: 'w', input: {}, user: bob })).waits;
  await expect(harness.as(bob).decide(id, { action: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await harness.as(sam).decide(id, { action: 'approve' })).status).toBe('waiting');
  expect((await harness.as(sue).decide(id, { action: 'approve' })).output).toBe(true);
});

test.each([false, true])(
  'a renamed and reworded tool runs its waiting call (after a message: %s)',
  async (afterMessage) => {
    const store = await newSqlite();
    const before = await desk({}, { store });
    const [{ id }] = (await before.say([pay()])).waits;
    if (afterMessage) await before.say('Thanks!');
    await before.harness.close();
    const { harness, paid } = await desk(
      { name: 'pay_claim', aliases: ['pay'], description: 'Other words.' },
      { store },
    );
    expect([(await harness.decide(id, YES)).status, paid()]).toEqual(['completed', [100]]);
  },
);

test('a program stays suspended, and goes on as each of its calls is approved', async () => {
  const { harness, say, paid } = await desk({}, { agent: { code: true } });
  const code = 'await Promise.all([1, 2].map((amount) => tools.pay({ amount }))); return "both paid";';
  const { waits } = await say([['run_program', { code }]]);
  expect([waits.length, (await say('Thanks!')).text]).toEqual([2, 'Re: Thanks!']);
  await harness.decide(waits[0].id, YES);
  expect([paid(), (await say('And?')).text]).toEqual([[1], 'Re: And?']);
  expect([(await harness.decide(waits[1].id, YES)).text, paid()]).toEqual([
    expect.stringContaining('both paid'),
    [1, 2],
  ]);
});

test('only those who may change tools may approve their own calls in a test chat', async () => {
  const { harness } = await desk({}, { roles: { ...roles, boss: ['*'] } });
  const outcomes = [];
  for (const view of [harness.as(sam), harness.as(bob)]) {
    const [{ id }] = (await view.execute({ input: JSON.stringify([pay()]), selfApproval: true })).waits;
    outcomes.push(
      await view.decide(id, { action: 'approve' }).then(
        ({ status }) => status,
        ({ code }) => code,
      ),
    );
  }
  expect(outcomes).toEqual(['forbidden', 'completed']);
});

const front = { model: 'scripted', instructions: 'Talk.', tools: ['*'] };
const handingOver = { ...front, agents: [{ name: 'billing', handOver: true }] };
const HAND_OVER = [['hand_over_to_billing', { reason: 'An invoice.' }]];

test('a session whose agent is gone goes on with the one that was addressed, and so does its approval', async () => {
  const store = await newSqlite();
  const before = await desk({}, { store, agents: { front: handingOver, billing: front } });
  await before.say(HAND_OVER, { agent: 'front' });
  const [{ id }] = (await before.say([pay()], { agent: 'front' })).waits;
  await before.harness.close();
  const { harness, say, paid } = await desk({}, { store, agents: { front, invoices: front } });
  expect(await say('Hello?', { agent: 'front' })).toMatchObject({ agent: 'front', text: 'Re: Hello?' });
  expect([(await harness.decide(id, YES)).agent, paid()]).toEqual(['front', [100]]);
});

test('an agent that takes over has its own guardrails and recall in that turn', async () => {
  const billing = {
    ...front,
    memory: true,
    guardrails: { input: [{ check: ({ text }) => !text.includes('secret') }] },
  };
  const { harness, say, model } = await desk({}, { agents: { front: handingOver, billing } });
  await harness.memory.add({ user: ann, text: 'Her invoice goes to Oslo.' });
  await say(HAND_OVER, { agent: 'front' });
  expect(JSON.stringify(model.requests.map(({ messages }) => messages))).toContain('Oslo');
  const blocked = await say([['hand_over_to_billing', { reason: 'A secret.' }]], { agent: 'front', session: 't' });
  expect(blocked.error?.code).toBe('guardrail_blocked');
});
