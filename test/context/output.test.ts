import { expect, test } from 'vitest';
import * as z from 'zod';
import { calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';

const outputSchema = z.object({ total: z.number().positive(), currency: z.string().default('USD') });

async function answer(script, config = {}) {
  const opened = await openAgent(script, { agent: { outputSchema }, ...config });
  return { ...opened, run: await opened.harness.execute({ input: 'Total?' }) };
}

test.each([
  '{"total": 5}',
  '```json\n{total: 5,}\n```',
  'Sure [see below], it\'s this: {"total": 5}. Anything else?',
  '<think>Maybe {"total": 4}</think>{"total": 5}',
])('the output is read from %j in one step', async (text) => {
  const { run, model, harness } = await answer([text]);
  expect(run).toMatchObject({ status: 'completed', steps: 1, text, output: { total: 5, currency: 'USD' } });
  expect((await harness.runs.get(run.id)).output).toEqual(run.output);
  expect(model.requests[0].outputSchema).toMatchObject({ required: ['total'] });
  expect(model.requests[0].instructions).toMatch(/<output_format>[^]*"total"/);
});

test.each([
  ['{"total": -1}', 'total: Too small'],
  ['Five.', 'no complete JSON value'],
  ['{"order": {"total": 4}, "more": "cut o', 'no complete JSON value'],
  ['{"total": 4} or {"total": 6}', 'several different values'],
  ['['.repeat(5000) + ']'.repeat(5000), 'no complete JSON value'],
])('a wrong answer is handed back with its fault: %#', async (text, fault) => {
  const { run, model } = await answer([text, '{"total": 5}']);
  expect(model.requests[1].messages.at(-1).content).toContain(fault);
  expect(run.output.total).toBe(5);
});

test('after three corrections the run is stopped with its text and an alert, and can be resumed', async () => {
  const { run, logged, harness } = await answer(['a', 'b', 'c', 'Five dollars.', 'e', '{"total": 5}']);
  expect(run).toMatchObject({ status: 'stopped', steps: 4, text: 'Five dollars.', error: { code: 'invalid_output' } });
  expect(run.output).toBeUndefined();
  expect(logged).toMatchObject([{ code: 'invalid_output', alert: true }]);
  expect((await harness.resume(run.id)).output.total).toBe(5);
});

test('an answer that the output limit cut off gives no output', async () => {
  const { run } = await answer([{ text: '{"total": 5}', cutOff: true }]);
  expect([run.status, run.error.code, run.output]).toEqual(['stopped', 'output_cut_off', undefined]);
});

test('only the final answer must fit, and beforeResponseRender may change the output', async () => {
  const hooks = { beforeResponseRender: ({ output }) => output && { output: { ...output, currency: 'EUR' } } };
  const { run } = await answer([{ text: 'Looking.', ...calling('look') }, '{"total": 5}'], {
    hooks,
    tools: [testTool('look', 'read')],
  });
  expect(run.output).toEqual({ total: 5, currency: 'EUR' });
});

test('a plain JSON Schema of text takes a bare word', async () => {
  const { run } = await answer(['happy\n'], { agent: { outputSchema: { type: 'string', enum: ['happy', 'sad'] } } });
  expect(run.output).toBe('happy');
});

test("a call's syntax is mended, but a call that is cut short never runs", async () => {
  const pay = testTool('pay', 'write');
  const calls = calling(['pay', "{id: '17',}"], ['pay', '{"id": "1'], ['pay', '{"id": }']);
  const { harness, model } = await openAgent([calls, 'ok'], { tools: [pay] });
  await harness.execute({ input: 'Pay.' });
  expect(pay.execute.mock.calls.map(([args]) => args)).toEqual([{ id: '17' }]);
  expect(resultsSeen(model).slice(1)).toEqual([
    expect.stringContaining('not JSON'),
    expect.stringContaining('not JSON'),
  ]);
});

test('a sensitive value that the user typed is whole in the output, though the model never saw it', async () => {
  const agent = { outputSchema: z.object({ card: z.string().regex(/^\d{16}$/) }) };
  const { harness, model } = await openAgent(({ messages }) => JSON.stringify({ card: messages[0].content }), {
    agent,
  });
  expect((await harness.execute({ input: '4111111111111111' })).output).toEqual({ card: '4111111111111111' });
  expect(model.requests[0].messages[0].content).not.toContain('4111111111111111');
});

test("a sensitive value from a tool's result is kept out of the output", async () => {
  const agent = { outputSchema: z.object({ card: z.string().regex(/^\d{16}$/) }) };
  const script = ({ messages }) =>
    messages[2] ? JSON.stringify({ card: /\[.+?\]/.exec(messages[2].content)[0] }) : calling('look');
  const { run, harness } = await answer(script, { agent, tools: [testTool('look', 'read', () => '4111111111111111')] });
  expect([run.output, run.error.message]).toEqual([undefined, expect.stringContaining('the user may not see')]);
  expect(JSON.stringify([await harness.runs.list(), await harness.runs.events(run.id)])).not.toContain(
    '4111111111111111',
  );
});
