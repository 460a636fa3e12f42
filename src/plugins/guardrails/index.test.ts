import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import {
  byStep,
  calling,
  openAgent,
  openTestHarness,
  OPERATOR,
  resultsSeen,
  testTool,
} from '../../../test/support/harness.ts';
import { onEachStore } from '../../../test/support/stores.ts';
import { scriptedModel } from '../../testing/index.ts';

const [ann, staff] = [{ id: 'ann' }, { id: 'sam', roles: ['staff'] }];
const roles = { staff: ['waits:decide', 'pay:read'] };
const APPROVE = { action: 'approve', ...OPERATOR };

const guarded = (script, guardrails, config = {}) => openAgent(script, { roles, ...config, agent: { guardrails } });
const refundTool = (more = {}) =>
  testTool('refund', 'write', () => 'done', {
    inputSchema: z.object({ amount: z.number(), note: z.string().optional() }),
    ...more,
  });
const argsOf = (tool) => tool.execute.mock.calls.map(([args]) => args);
const textOf = (events) => events.flatMap((event) => (event.type === 'text.delta' ? event.text : [])).join('');
const verdictsOf = async (harness, { id }) =>
  (await harness.runs.events(id)).flatMap((event) =>
    event.type === 'guardrail.judged' ? `${event.guardrail}: ${event.verdict}` : [],
  );

describe('input', () => {
  test('a blocked input reaches no model, then or later', async () => {
    const { harness, model } = await guarded(['Hi.'], { input: { forbid: ['lottery'], message: 'Not here.' } });
    const run = await harness.execute({ input: 'The LOTTERY?', session: 's' });
    expect(run).toMatchObject({ status: 'stopped', text: 'Not here.', error: { code: 'guardrail_blocked' } });
    await harness.execute({ input: 'Hello', session: 's' });
    expect(model.requests.map(({ messages }) => messages.map(({ content }) => content))).toEqual([['Hello']]);
  });

  test('guardrails run in order, each on what the last left, and every verdict is journaled', async () => {
    const shout = ({ text }) => ({ rewrite: text.toUpperCase() });
    const input = [{ forbid: ['darn'], action: 'rewrite' }, shout, { maxLength: 3, action: 'warn' }, () => true];
    const { harness, model, logged } = await guarded(['Hi.'], { input });
    const run = await harness.execute({ input: 'a darn thing' });
    expect(model.requests[0].messages[0].content).toBe('A *** THING');
    expect(await verdictsOf(harness, run)).toEqual([
      'input[0]: rewrite',
      'shout: rewrite',
      'input[2]: warn',
      'input[3]: pass',
    ]);
    expect(logged).toMatchObject([{ code: 'guardrail_warning' }]);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('down'))],
    ['returns nonsense', () => 'fine'],
  ])('a function that %s blocks', async (_what, check) => {
    const { harness, logged } = await guarded(['Hi.'], { input: check });
    expect((await harness.execute({ input: 'Hello' })).status).toBe('stopped');
    expect(logged).toMatchObject([{ code: 'guardrail_failed' }]);
  });

  test("a person's verdict on an input stands, and their edit is what the model sees", async () => {
    const check = vi.fn(() => ({ ask: 'unusual' }));
    const { harness, model } = await guarded(['Hi.'], { input: check });
    const [first, second] = [await harness.execute({ input: 'one' }), await harness.execute({ input: 'two' })];
    expect(first.waits).toMatchObject([{ kind: 'review', args: { input: 'one' } }]);
    expect((await harness.decide(first.waits[0].id, { action: 'deny', ...OPERATOR })).status).toBe('stopped');
    expect((await harness.decide(second.waits[0].id, { ...APPROVE, args: { input: 'three' } })).text).toBe('Hi.');
    expect([check.mock.calls.length, model.requests[0].messages[0].content]).toEqual([2, 'three']);
  });
});

describe('output', () => {
  test('nothing of a blocked answer is streamed, stored or sent again, and it is paid for', async () => {
    const { harness } = await guarded(['Our plan is Bluebird.'], { output: { forbid: ['bluebird'] } });
    const events = await Array.fromAsync(harness.stream({ input: 'Plan?', session: 's' }));
    const { run } = events.at(-1);
    expect(run).toMatchObject({ status: 'stopped', text: '', error: { code: 'guardrail_blocked' } });
    expect(run.usage.outputTokens).toBeGreaterThan(0);
    const everything = [events, await harness.runs.events(run.id), await harness.sessions.messages('s')];
    expect(JSON.stringify(everything)).not.toMatch(/\bOur|bluebird/i);
  });

  test('a stream gets the rewritten answer only, and flows where guardrails only warn', async () => {
    const stream = async (action) => {
      const { harness } = await guarded(['It is Bluebird, yes.'], { output: { forbid: ['bluebird'], action } });
      return Array.fromAsync(harness.stream({ input: 'Plan?' }));
    };
    expect(textOf(await stream('rewrite'))).toBe('It is ***, yes.');
    expect((await stream('warn')).filter(({ type }) => type === 'text.delta').length).toBeGreaterThan(2);
  });

  test('a format holds for the final answer only', async () => {
    const script = [{ text: 'Let me look.', ...calling('look') }, '{"ok":true}', 'Fine.'];
    const { harness } = await guarded(script, { output: { format: 'json' } }, { tools: [testTool('look', 'read')] });
    expect((await harness.execute({ input: 'a' })).status).toBe('completed');
    expect((await harness.execute({ input: 'b' })).status).toBe('stopped');
  });
});

onEachStore('an answer under review', (newStore) => {
  test('is hidden from its user, survives a restart, and is not asked for twice', async () => {
    const [store, guardrails] = [await newStore(), { output: { forbid: ['guarantee'], action: 'ask' } }];
    const first = await guarded([{ text: 'We guarantee it.', usage: { outputTokens: 7 } }], guardrails, { store });
    const events = await Array.fromAsync(first.harness.stream({ input: 'Sure?', user: ann }));
    const { id } = events.at(-1).run;
    const mine = first.harness.as(ann);
    const shown = [events, await mine.runs.get(id), await mine.runs.events(id), await mine.waits.list()];
    expect(JSON.stringify(shown)).not.toContain('guarantee');
    await first.harness.close();

    const { harness } = await guarded([], guardrails, { store });
    const [wait] = await harness.as(staff).waits.list();
    expect(wait.args.output).toBe('We guarantee it.');
    const run = await harness.as(staff).decide(wait.id, { action: 'approve', args: { output: 'We expect it.' } });
    expect(run).toMatchObject({ status: 'completed', text: 'We expect it.', usage: { outputTokens: 7 } });
  });
});

describe('calls', () => {
  test('an amount is let through, sent to a person or blocked, and an approver cannot edit past the limit', async () => {
    const refund = refundTool({
      rules: [
        { field: 'amount', min: 1, max: 1000 },
        { field: 'amount', max: 100, action: 'ask' },
      ],
    });
    const calls = calling(...[50, 5000, -1, 500].map((amount) => ['refund', { amount }]));
    const { harness, model } = await openAgent(byStep(calls, 'Done.'), { tools: [refund] });
    const { waits } = await harness.execute({ input: 'Refund' });
    expect(waits).toMatchObject([{ kind: 'review', tool: 'refund', args: { amount: 500 } }]);
    await harness.decide(waits[0].id, { ...APPROVE, args: { amount: 2000 } });
    expect(argsOf(refund)).toEqual([{ amount: 50 }]);
    expect(resultsSeen(model)[1]).toBe('Not run: "amount" must be a number of at most 1000.');
  });

  test('a rewrite is validated again, and is not applied twice around an approval', async () => {
    const rules = [({ args }) => ({ rewrite: { ...args, amount: args.amount === 13 ? 'many' : args.amount - 1 } })];
    const refund = refundTool({ rules, approval: true });
    const { harness } = await openAgent(
      byStep(calling(['refund', { amount: 13 }], ['refund', { amount: 5 }]), 'Done.'),
      { tools: [refund] },
    );
    await harness.decide((await harness.execute({ input: 'Refund' })).waits[0].id, APPROVE);
    expect(argsOf(refund)).toEqual([{ amount: 4 }]);
  });

  test("an agent's rules hold for the tools that they name, and after a hand-over", async () => {
    const [refund, look] = [refundTool(), testTool('look', 'read')];
    const models = {
      desk: scriptedModel([calling(['hand_over_to_clerk', { reason: 'x' }])]),
      clerk: scriptedModel([calling(['look', { id: 'fraud' }], ['refund', { amount: 1, note: 'Fraud' }]), 'Done.']),
    };
    const guardrails = { calls: { tools: ['ref*'], forbid: ['fraud'] } };
    const agents = {
      desk: { model: 'desk', instructions: 'Route.', agents: [{ name: 'clerk', handOver: true }], guardrails },
      clerk: { model: 'clerk', instructions: 'Work.', tools: ['*'] },
    };
    const { harness } = await openTestHarness({ models, agents, tools: [refund, look] });
    expect((await harness.execute({ agent: 'desk', input: 'Go' })).text).toBe('Done.');
    expect([argsOf(look).length, argsOf(refund).length]).toEqual([1, 0]);
  });

  test('a judge sees no raw value, is paid for, and blocks when it gives no verdict', async () => {
    const judge = scriptedModel([
      '```json\n{"reason":"ok","allowed":true}\n```',
      '{"reason":"Not asked for","allowed":false}',
      'Hm.',
    ]);
    const main = scriptedModel(byStep(calling(...[1, 2, 3].map((amount) => ['refund', { amount }])), 'Done.'));
    const refund = refundTool({ rules: [{ judge: 'Only refunds that were asked for.', model: 'judge' }] });
    const agents = { main: { model: 'main', instructions: 'Help.', tools: ['refund'] } };
    const { harness } = await openTestHarness({ models: { main, judge }, agents, tools: [refund] });
    const run = await harness.execute({ input: 'Refund 1 to 4111111111111111' });
    expect(resultsSeen(main)).toEqual([
      'done',
      'Not run: Not asked for.',
      'Not run: "refund.rules[0]" could not be checked.',
    ]);
    expect(judge.requests[0].messages[0].content).toMatch(/Refund 1 to \[CARD_1111#.*"amount":1/);
    expect((await harness.runs.events(run.id)).filter(({ purpose }) => purpose === 'judge')).toHaveLength(3);
  });
});

describe('off-topic calls', () => {
  /** A stand-in that knows two topics. */
  const standIn = () => ({
    id: 'two-topics',
    embed: vi.fn(async (texts) => texts.map((text) => Float32Array.from(/refund/i.test(text) ? [1, 0] : [0, 1]))),
  });
  const script = (request) =>
    request.messages.at(-1).content === 'Yes' ? calling(['refund', { amount: 1 }]) : 'Sure?';

  test('a write goes to a person unless some message of the session was about it', async () => {
    const [embedder, refund] = [standIn(), refundTool()];
    const { harness } = await openAgent(script, { embedder, tools: [refund] });
    expect((await harness.execute({ input: 'Yes' })).waits).toMatchObject([{ kind: 'review', tool: 'refund' }]);
    await harness.execute({ input: 'Refund to 4111111111111111', session: 's' });
    expect((await harness.execute({ input: 'Yes', session: 's' })).status).toBe('completed');
    expect(refund.execute).toHaveBeenCalledTimes(1);
    expect(JSON.stringify(embedder.embed.mock.calls)).not.toContain('4111');
  });

  test.each([
    ['a read passes', 'read', {}, 'completed'],
    ['a read is checked on request', 'read', { offTopic: { calls: 'all' } }, 'waiting'],
    ['the threshold can be set', 'write', { offTopic: { threshold: -0.5 } }, 'completed'],
    ['the check can be turned off', 'write', { offTopic: false }, 'completed'],
  ])('%s', async (_title, effect, guardrails, status) => {
    const { harness } = await guarded(script, guardrails, { embedder: standIn(), tools: [refundTool({ effect })] });
    expect((await harness.execute({ input: 'Yes' })).status).toBe(status);
  });

  test('a failing embedder lets no write through', async () => {
    const embedder = { id: 'down', embed: () => Promise.reject(new Error('down')) };
    const { harness } = await openAgent(script, { embedder, tools: [refundTool()] });
    expect((await harness.execute({ input: 'Yes' })).waits[0].message).toMatch(/embedder failed/);
  });
});

describe('fields limited by role', () => {
  async function resultFor(user, result) {
    const tool = testTool('staff', 'read', () => result, { fieldPermissions: { salary: 'pay:read' } });
    const { harness, model } = await openAgent(byStep(calling('staff'), 'Done.'), { roles, tools: [tool] });
    const run = await harness.execute({ input: 'Who?', user });
    return { seen: resultsSeen(model)[0], journal: JSON.stringify(await harness.runs.events(run.id)) };
  }

  test('are left out at any depth, of the journal too, and long ids keep their digits', async () => {
    const result = '{"rows":[{"id":9007199254740993,"salary":{"base":"ninety"}}]}';
    expect(await resultFor(ann, result)).toEqual({
      seen: '{"rows":[{"id":9007199254740993}]}',
      journal: expect.not.stringContaining('ninety'),
    });
    expect((await resultFor(staff, result)).seen).toBe(result);
  });

  test('keep back a result in which they cannot be found', async () => {
    expect((await resultFor(ann, 'name,salary\nBo,ninety')).seen).toMatch(/it is not JSON/);
  });
});

test.each([
  [{ input: { action: 'block' } }, /Give it `check`, `judge` or some of/],
  [{ input: { forbidd: ['a'] } }, /Did you mean "forbid"/],
  [{ output: { max: 1, action: 'rewrite' } }, /can rewrite/],
  [{ output: { judge: 'Be kind.', model: 'scriptd' } }, /Did you mean "scripted"/],
  [{ calls: { field: 'amout', max: 1 } }, /Did you mean "amount"/],
  [{ calls: { tools: ['refnd'], maxLength: 1 } }, /Did you mean "refund"/],
  [{ offTopic: true }, /needs an embedder/],
])('the config %j is refused', async (guardrails, message) => {
  await expect(guarded([], guardrails, { tools: [refundTool()] })).rejects.toThrow(message);
});
