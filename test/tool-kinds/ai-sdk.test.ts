import { jsonSchema, tool, zodSchema } from 'ai';
import { expect, test, vi } from 'vitest';
import * as z from 'zod';
import { OPERATOR, openTestHarness } from '../support/harness.ts';
import { runCall, schemaOf } from './service.ts';

const city = z.object({ city: z.string().trim() });

test.for([
  ['Zod', city, 'Oslo'],
  ['zodSchema()', zodSchema(city), 'Oslo'],
  ['jsonSchema()', jsonSchema(async () => schemaOf({ city: 'string' }, ['city'])), ' Oslo'],
])('a tool whose schema is %s is checked and run', async ([, inputSchema, expected]) => {
  const execute = vi.fn((args) => args.city);
  const tools = [{ aiSdk: { weather: tool({ description: 'Weather.', inputSchema, execute }) } }];
  const { told, harness } = await runCall(tools, 'weather', { city: ' Oslo' });
  expect(told).toBe(expected);
  expect(execute.mock.calls[0][1]).toMatchObject({
    abortSignal: expect.any(AbortSignal),
    toolCallId: expect.any(String),
  });
  expect(await harness.tools.list({})).toMatchObject([{ effect: 'write', inputSchema: { required: ['city'] } }]);
  await expect(harness.tools.call('weather', { city: 1 })).rejects.toThrow('city');
});

test('a throw is an unknown outcome, unless the tool says that it reads', async () => {
  const failing = tool({ inputSchema: z.object({}), execute: () => Promise.reject(new Error('broke')) });
  expect((await runCall([{ aiSdk: { it: failing } }], 'it')).waits).toEqual(['unknown-outcome']);
  expect((await runCall([{ aiSdk: { it: { ...failing, effect: 'read' } } }], 'it')).told).toContain('broke');
});

test('needsApproval asks a person, and the last value yielded is the result', async () => {
  const pay = tool({
    inputSchema: z.object({ amount: z.number() }),
    needsApproval: async ({ amount }) => amount > 100,
    async *execute() {
      yield 'paying';
      yield 'paid';
    },
  });
  expect((await runCall([{ aiSdk: { pay } }], 'pay', { amount: 5 })).told).toBe('paid');
  const { run, waits, harness } = await runCall([{ aiSdk: { pay } }], 'pay', { amount: 500 });
  expect(waits).toEqual(['approval']);
  expect((await harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR })).status).toBe('completed');
});

test('a tool without execute is refused', async () => {
  await expect(openTestHarness({ tools: [{ aiSdk: { it: tool({ inputSchema: city }) } }] })).rejects.toThrow('execute');
});
