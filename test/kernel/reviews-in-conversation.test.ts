// A guardrail's review holds up one message or one answer. It loses nothing, and no approved call waits for it.
import { defineWorkflow } from 'longrein';
import { expect, test, vi } from 'vitest';
import { calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';

const [user, by] = [{ id: 'ann' }, { id: 'sam', roles: ['desk'] }];
const YES = { action: 'approve', ...OPERATOR } as const;

function obey({ messages }) {
  const { role, content } = messages.at(-1);
  if (role === 'user' && content.startsWith('Pay ')) {
    const ids = content.split(' ').slice(1);
    return calling(...ids.map((id) => ['pay', { id }]));
  }
  return `Re: ${content}`;
}

async function desk(execute = () => 'paid') {
  const pay = testTool('pay', 'write', execute, { approval: true });
  const guardrails = {
    input: [{ forbid: ['lawyer'], action: 'ask' }],
    output: [{ forbid: ['promise'], action: 'ask' }],
  };
  const roles = { desk: ['sessions:hold'] };
  const { harness, model } = await openAgent(obey, { tools: [pay], agent: { guardrails }, roles });
  return {
    harness,
    say: (input, options = {}) => harness.execute({ user, session: 's', input, ...options }),
    paid: () => pay.execute.mock.calls.map(([{ id }]) => id),
    read: () => JSON.stringify(model.requests.at(-1).messages),
  };
}

test('a message stays under review while the conversation goes on, and is answered as the reviewer edited it', async () => {
  const { harness, say, read } = await desk();
  const first = await say('I will call my lawyer.');
  expect((await say('Hello?')).text).toBe('Re: Hello?');
  expect(read()).not.toContain('lawyer');
  expect(await harness.runs.get(first.id)).toMatchObject({ status: 'completed', waits: [{ background: true }] });

  const late = await harness.decide(first.waits[0].id, { ...YES, args: { input: 'I am upset.' } });
  expect(late).toMatchObject({ status: 'completed', text: 'Re: I am upset.' });
  expect(read()).toContain('was written earlier');
});

test.each(['denial', 'cancel', 'interruption'])('after a %s, such a message never reaches the model', async (how) => {
  const { harness, say, read } = await desk();
  const { id, waits } = await say('I will call my lawyer.');
  await say('Hello?');
  if (how === 'denial') await harness.decide(waits[0].id, { action: 'deny', ...OPERATOR });
  if (how === 'cancel') await harness.cancel(id);
  await say('Goodbye.', { whenBusy: how === 'interruption' ? 'interrupt' : 'queue' });
  expect(await harness.waits.list()).toEqual([]);
  expect(read()).not.toContain('lawyer');
});

test.each([false, true])('a message from a hold is reviewed unless staff have answered (%s)', async (isAnswered) => {
  const { harness, say } = await desk();
  await say('Hello.');
  await harness.sessions.hold('s', { user, by });
  await say('I will call my lawyer.');
  if (isAnswered) await harness.sessions.say('s', { user, by, text: 'Please do not.' });
  await harness.sessions.release('s', { user, by });
  await say('Well?');
  const waits = await harness.waits.list();
  expect(waits).toHaveLength(isAnswered ? 0 : 1);
  for (const { id } of waits) expect((await harness.decide(id, YES)).text).toContain('lawyer');
});

test('a cancel of a message from a hold reaches the run in which it is reviewed', async () => {
  const { harness, say, read } = await desk();
  await say('Hello.');
  await harness.sessions.hold('s', { user, by });
  const { id } = await say('I will call my lawyer.');
  await harness.sessions.release('s', { user, by });
  await expect.poll(() => harness.waits.list()).toHaveLength(1);
  await harness.cancel(id);
  await say('Goodbye.');
  expect([await harness.waits.list(), read()]).toEqual([[], expect.not.stringContaining('lawyer')]);
});

test('a workflow does not end a run whose answer is under review, and starts after it', async () => {
  const workflows = [defineWorkflow({ name: 'case', run: () => 'done' })];
  const agent = { guardrails: { output: [{ forbid: ['promise'], action: 'ask' }] } };
  const { harness } = await openAgent(['I promise.'], { agent, workflows });
  const { waits } = await harness.execute({ user, session: 's', agent: 'main', input: 'When?' });
  const task = { user, session: 's', workflow: 'case', input: {} };
  await expect(harness.execute({ ...task, whenBusy: 'reject' })).rejects.toMatchObject({ code: 'session_busy' });
  const { id, status } = await harness.execute(task);
  expect(status).toBe('queued');
  expect((await harness.decide(waits[0].id, YES)).text).toBe('I promise.');
  await expect.poll(() => harness.runs.get(id)).toMatchObject({ output: 'done' });
});

test('an approved call does not wait for the review of a message, which stays open', async () => {
  const { harness, say, paid, read } = await desk();
  const [approval] = (await say('Pay 1')).waits;
  const [review] = (await say('I will call my lawyer.')).waits;
  await harness.decide(approval.id, YES);
  expect([paid(), read()]).toEqual([['1'], expect.not.stringContaining('lawyer')]);
  expect((await harness.decide(review.id, YES)).text).toBe('Re: I will call my lawyer.');
});

test('an approved call does not wait for the review of an answer, which is given anew', async () => {
  const { harness, say, paid, read } = await desk();
  const [approval] = (await say('Pay 1')).waits;
  expect((await say('Do you promise?')).waits).toMatchObject([{ kind: 'review' }]);
  expect((await harness.decide(approval.id, YES)).text).toContain('has finished');
  expect([paid(), await harness.waits.list()]).toEqual([['1'], []]);
  expect(read()).toContain('Do you promise?');
  expect(read()).not.toContain('Re: Do you promise?');
});

test('an approved call that has gone ahead of an earlier one still runs alone', async () => {
  const bank = Promise.withResolvers<string>();
  const { harness, say, paid } = await desk(() => bank.promise);
  const { waits } = await say('Pay 1 2');
  const second = harness.decide(waits[1].id, YES);
  await vi.waitFor(() => expect(paid()).toEqual(['2']), 10_000);
  const first = harness.decide(waits[0].id, YES);
  await vi.waitFor(async () => expect(await harness.waits.list()).toEqual([]), 10_000);
  expect(paid()).toEqual(['2']);
  bank.resolve('paid');
  await Promise.all([first, second]);
  expect(paid()).toEqual(['2', '1']);
});
