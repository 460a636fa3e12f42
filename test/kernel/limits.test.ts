import { expect, test } from 'vitest';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, never, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';

const endless = ({ messages }) => ({
  text: 'Looking.',
  ...calling(['look', { id: String(messages.length) }]),
  usage: { inputTokens: 900, outputTokens: 100 },
});

test('a run stops after 15 steps with its progress, and goes on under a higher limit', async () => {
  const { harness } = await openAgent(endless, { tools: [testTool('look', 'read')] });
  const run = await harness.execute({ input: 'Go' });
  expect(run).toMatchObject({ status: 'stopped', steps: 15, text: 'Looking.', error: { code: 'steps_limit' } });
  expect((await harness.resume(run.id)).steps).toBe(15);
  expect((await harness.resume(run.id, { limits: { steps: 17 } })).steps).toBe(17);
});

test("a task's limits lie over its agent's, which lie over the config's", async () => {
  const config = {
    tools: [testTool('look', 'read')],
    limits: { steps: 1, tokens: 50_000 },
    agent: { limits: { steps: 2 } },
  };
  const { harness } = await openAgent(endless, config);
  expect((await harness.execute({ input: 'Go' })).steps).toBe(2);
  const lifted = await harness.execute({
    input: 'Go',
    limits: { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
  });
  expect(lifted).toMatchObject({ status: 'stopped', error: { code: 'tokens_limit' } });
  expect(lifted.usage.inputTokens + lifted.usage.outputTokens).toBeLessThanOrEqual(50_000);
});

test('active time stops a model that hangs, and does not count a wait', async () => {
  const clock = new TestClock();
  const tools = [testTool('pay', 'write', undefined, { approval: true })];
  const { harness } = await openAgent([calling('pay'), never], { tools, clock });
  const { waits } = await clock.until(harness.execute({ input: 'Go' }));
  await clock.advance(3_600_000);
  const decidedAtMs = clock.nowMs();
  const run = await clock.until(harness.decide(waits[0].id, { action: 'approve', ...OPERATOR }));
  expect([run.status, run.error.code, clock.nowMs() - decidedAtMs]).toEqual(['stopped', 'time_limit', 600_000]);
});

test('a second identical call with the same result earns a reminder, and the third stops the run', async () => {
  const look = testTool('look', 'read');
  const script = byStep(calling(['look', { id: 'a' }]), calling(['look', { id: 'b' }]), {
    text: 'Hm.',
    ...calling(['look', '{ "id" : "a" }']),
  });
  const { harness, model } = await openAgent(script, { tools: [look] });
  expect(await harness.execute({ input: 'Go' })).toMatchObject({
    status: 'stopped',
    steps: 4,
    error: { code: 'repeats_limit' },
  });
  expect(resultsSeen(model)).toEqual(['done', 'done', expect.stringMatching(/^done\n\nNote: .*Do not repeat/)]);
});

test('polling whose result changes is no repeat', async () => {
  const progress = ['10%', '60%', '90%', 'done'];
  const poll = calling('status');
  const { harness, model } = await openAgent([poll, poll, poll, poll, 'Ready.'], {
    tools: [testTool('status', 'read', () => progress.shift())],
  });
  expect((await harness.execute({ input: 'Go' })).status).toBe('completed');
  expect(resultsSeen(model)).toEqual(['10%', '60%', '90%', 'done']);
});

test('past its tool calls a run waits for a person, who allows as many again or stops it', async () => {
  const look = testTool('look', 'read');
  const many = calling(...['1', '2', '3', '4', '5'].map((id) => ['look', { id }]));
  const { harness } = await openAgent([many], { tools: [look], limits: { toolCalls: 2 } });
  let run = await harness.execute({ input: 'Go' });
  expect([run.waits[0].kind, look.execute.mock.calls.length]).toEqual(['limit', 2]);
  run = await harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR });
  run = await harness.decide(run.waits[0].id, { action: 'deny', ...OPERATOR });
  expect([run.status, run.error.code, look.execute.mock.calls.length]).toEqual(['stopped', 'tool_calls_limit', 4]);
});

test("past a tool's rate the run is slowed, and alerts", async () => {
  const clock = new TestClock();
  const seconds = [];
  const began = clock.nowMs();
  const look = testTool('look', 'read', () => seconds.push((clock.nowMs() - began) / 1000));
  const many = calling(...['1', '2', '3', '4', '5'].map((id) => ['look', { id }]));
  const { harness, logged } = await openAgent([many, 'Done.'], {
    tools: [look],
    clock,
    limits: { toolCallsPerMinute: 2 },
  });
  expect((await clock.until(harness.execute({ input: 'Go' }))).status).toBe('completed');
  expect(seconds).toEqual([0, 0, 60, 60, 120]);
  expect(logged).toContainEqual(expect.objectContaining({ code: 'call_flood' }));
});
