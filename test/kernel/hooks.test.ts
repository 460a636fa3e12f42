import { ModelError, ToolError } from 'longrein';
import { expect, test, vi } from 'vitest';
import { HOOK_NAMES } from '../../src/kernel/runtime/hooks.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, never, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';

const tooLong = () => new ModelError('context_too_long', 'Too long.', 'Shorten it.');

test('all ten fire, in order, with the one context of the run', async () => {
  const clock = new TestClock();
  const seen = [];
  const hooks = Object.fromEntries(HOOK_NAMES.map((name) => [name, async ({ run }) => void seen.push([name, run])]));
  const shorten = { onContextOverflow: ({ messages }) => ({ messages: [{ ...messages[0] }] }) };
  const pay = testTool('pay', 'write', () => Promise.reject(new ToolError('No.')), { approval: true });
  const script = [new ModelError('rate_limited', 'Slow down.', 'Wait.'), tooLong(), calling('pay'), 'Sorry.'];
  const { harness } = await openAgent(script, { tools: [pay], hooks: [hooks, shorten], clock });
  const run = await clock.until(harness.execute({ input: 'Go', session: 's', user: { id: 'u1', roles: ['r'] } }));
  await clock.until(harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR }));

  expect(seen.map(([name]) => name).join(' ')).toBe(
    'onTaskStart beforeModelInvoke onRateLimit onContextOverflow beforeModelInvoke afterModelOutput onToolCall onWait ' +
      'onToolError beforeModelInvoke afterModelOutput beforeResponseRender onTaskComplete',
  );
  const context = {
    id: run.id,
    session: 's',
    user: { id: 'u1' },
    roles: ['r'],
    tools: ['pay'],
    traceId: run.traceId,
    limits: { steps: 15 },
  };
  expect(seen.at(-1)[1]).toMatchObject({ ...context, sessionLifetime: { runs: 1 }, deadlineMs: expect.any(Number) });
  expect(pay.execute.mock.calls[0][1].run).toMatchObject(context);
});

test('hooks change what they guard, and nothing unguarded is streamed', async () => {
  const look = testTool('look', 'read');
  const hooks = {
    onTaskStart: ({ input }) => ({ input: `${input}!` }),
    beforeModelInvoke: ({ instructions }) => ({ instructions: `${instructions} Be brief.` }),
    afterModelOutput: ({ text }) => ({ text: text.toUpperCase() }),
    onToolCall: ({ run }) => (run.note('checked', { ok: true }), { args: { id: 'changed' } }),
    beforeResponseRender: ({ text }) => ({ text: text.replace('SECRET', '***') }),
  };
  const { harness, model } = await openAgent([calling('look'), 'a secret word'], { tools: [look], hooks });
  const stream = harness.stream({ input: 'Go' });
  const streamed = (await Array.fromAsync(stream)).flatMap((event) =>
    event.type === 'text.delta' ? [event.text] : [],
  );
  expect([streamed.join(''), (await stream.result).text]).toEqual(['A *** WORD', 'A *** WORD']);
  expect(model.requests[0]).toMatchObject({ instructions: 'Help. Be brief.', messages: [{ content: 'Go!' }] });
  expect(look.execute.mock.calls[0][0]).toEqual({ id: 'changed' });
  expect(await harness.runs.events(stream.runId)).toContainEqual(
    expect.objectContaining({ type: 'note.added', text: 'checked' }),
  );
});

const refusals = [
  ['refuses', () => ({ refuse: 'not today' })],
  ['throws', () => Promise.reject(new Error('a private detail'))],
];

for (const name of ['onTaskStart', 'beforeModelInvoke', 'afterModelOutput', 'beforeResponseRender']) {
  test.each(refusals)(`${name} stops the run when it %s`, async (_, hook) => {
    const { harness } = await openAgent(['Hello.'], { hooks: { [name]: hook } });
    const run = await harness.execute({ input: 'Go', session: 's' });
    expect(run).toMatchObject({ status: 'stopped', text: '', error: { code: 'refused' } });
    expect(JSON.stringify([run, await harness.sessions.messages('s')])).not.toMatch(/Hello|private/);
  });
}

test.each(refusals)('onToolCall keeps the tool from running when it %s', async (_, onToolCall) => {
  const pay = testTool('pay', 'write');
  const { harness, model } = await openAgent([calling('pay'), 'Sorry.'], { tools: [pay], hooks: { onToolCall } });
  expect((await harness.execute({ input: 'Go' })).status).toBe('completed');
  expect([pay.execute.mock.calls, resultsSeen(model)]).toEqual([
    [],
    [expect.stringMatching(/^Not run: (not today|the onToolCall hook failed)$/)],
  ]);
});

test('arguments that a hook changes are bound and validated again', async () => {
  const pay = testTool('pay', 'write', undefined, { bind: { id: 'user.id' } });
  const onToolCall = ({ args }) => void (args.id = 'someone else');
  const { harness } = await openAgent([calling('pay'), 'Done.'], { tools: [pay], hooks: { onToolCall } });
  await harness.execute({ input: 'Go', user: { id: 'u1' } });
  expect(pay.execute.mock.calls[0][0]).toEqual({ id: 'u1' });
});

test('onToolError rewords a failure, and never hears of an unknown outcome', async () => {
  const onToolError = vi.fn(() => ({ message: 'Try tomorrow.' }));
  const tools = [
    testTool('look', 'read', () => Promise.reject(new Error('at db-7'))),
    testTool('pay', 'write', () => Promise.reject(new Error('?'))),
  ];
  const { harness, model } = await openAgent([calling('look'), calling('pay')], { tools, hooks: { onToolError } });
  expect((await harness.execute({ input: 'Go' })).status).toBe('waiting');
  expect([resultsSeen(model), onToolError.mock.calls.length]).toEqual([['Try tomorrow.'], 1]);
});

test('a hook cannot leave a call without its result', async () => {
  const beforeModelInvoke = ({ messages }) => ({ messages: messages.slice(0, 2) });
  const { harness } = await openAgent([calling('look'), 'Done.'], {
    tools: [testTool('look', 'read')],
    hooks: { beforeModelInvoke },
  });
  expect((await harness.execute({ input: 'Go' })).error).toMatchObject({ code: 'invalid_hook_result' });
});

test('onWait fires again, in any process, until it has returned', async () => {
  const clock = new TestClock();
  const config = { store: await newSqlite(), tools: [testTool('pay', 'write', undefined, { approval: true })], clock };
  const first = await openAgent([calling('pay')], {
    ...config,
    hooks: { onWait: () => Promise.reject(new Error('mail is down')) },
  });
  const run = await clock.until(first.harness.execute({ input: 'Go' }));
  const onWait = vi.fn();
  const { harness } = await openAgent([], { ...config, hooks: { onWait } });
  for (const _ of [1, 2]) {
    await clock.advance(61_000);
    await clock.until(harness.work({ until: 'idle' }));
  }
  expect(onWait.mock.calls.map(([{ wait }]) => wait.id)).toEqual([run.waits[0].id]);
});

test('onWait may decide the wait itself', async () => {
  const tools = [testTool('pay', 'write', undefined, { approval: true })];
  const onWait = ({ wait }) => harness.decide(wait.id, { action: 'approve', ...OPERATOR });
  const { harness } = await openAgent(byStep(calling('pay'), 'Paid.'), { tools, hooks: { onWait } });
  const { id } = await harness.execute({ input: 'Go' });
  expect((await harness.runs.get(id)).text).toBe('Paid.');
});

test('an onWait that never returns holds neither its caller nor the session', async () => {
  const clock = new TestClock();
  const tools = [testTool('pay', 'write', undefined, { approval: true })];
  const { harness, logged } = await openAgent([calling('pay')], { tools, clock, hooks: { onWait: never } });
  expect(await clock.until(harness.execute({ input: 'Pay' }))).toMatchObject({ status: 'waiting' });
  expect(logged).toMatchObject([{ code: 'hook_failed', message: expect.stringContaining('within 30 s') }]);
});

test('a listener that throws is dropped, and its run goes on', async () => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const { harness, logged } = await openAgent([calling('pay'), 'Paid.'], { tools: [pay] });
  const { waits } = await harness.execute({ input: 'Pay' });
  const onEvent = () => {
    throw new Error('The socket has closed.');
  };
  const run = await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR }, { onEvent });
  expect([run.text, logged.map(({ code }) => code)]).toEqual(['Paid.', ['listener_failed']]);
  expect(pay.execute).toHaveBeenCalledTimes(1);
});

test('a listener of `decide` or `resume` last hears the open waits and the run that is returned', async () => {
  const tools = ['pay', 'ship'].map((name) => testTool(name, 'write', undefined, { approval: true }));
  const { harness } = await openAgent([calling('pay'), calling('ship')], { tools });
  const { id, waits } = await harness.execute({ input: 'Pay' });
  const [decided, resumed] = [[], []];
  const approval = { action: 'approve', ...OPERATOR };
  const run = await harness.decide(waits[0].id, approval, { onEvent: (event) => decided.push(event) });
  await harness.resume(id, { onEvent: (event) => resumed.push(event) });
  const closing = [
    { type: 'wait.opened', wait: run.waits[0] },
    { type: 'run.finished', run },
  ];
  expect([decided.slice(-2), resumed]).toEqual([closing, closing]);
});
