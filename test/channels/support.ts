import { expect, onTestFinished } from 'vitest';
import * as z from 'zod';
import { createHarness, defineTool } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { TEST_KEY } from '../support/stores.ts';

export const eventually = <Value>(read: () => Value) => expect.poll(read, { timeout: 20_000 });

export const echo = ({ messages }) => `Got: ${messages.at(-1).content}`;

export const refund = (approval: unknown, paid: string[]) => ({
  tools: [
    defineTool({
      name: 'refund',
      description: 'Refund an order.',
      inputSchema: z.object({ order: z.string() }),
      effect: 'write',
      approval: approval as true,
      execute: ({ order }) => paid.push(order),
    }),
  ],
  script: [{ calls: [{ name: 'refund', args: { order: 'A-17' } }] }, 'It is refunded.'],
});

/** A tool that stores a picture and a table, and a script that calls it. */
export const report = (result?: unknown) => ({
  tools: [
    defineTool({
      name: 'report',
      description: 'Make the report.',
      inputSchema: z.object({}),
      effect: 'read',
      async execute(_, { artifacts }) {
        await artifacts.put({ name: 'chart.png', data: 'bars' });
        await artifacts.put({ name: 'report.csv', data: 'a,b' });
        return result ?? 'Made.';
      },
    }),
  ],
  script: [{ calls: [{ name: 'report', args: {} }] }, 'Here.'],
});

/** A harness with a worker, whose scripted model echoes unless it is given a script. */
export async function open({ script = echo, works = true, ...config }) {
  const [model, alerts] = [scriptedModel(script), [] as string[]];
  const harness = await createHarness({
    store: ':memory:',
    key: TEST_KEY,
    models: { main: model },
    agents: { support: { model: 'main', instructions: 'Help.', tools: config.tools?.map(({ name }) => name) } },
    log: ({ alert, code }) => alert && alerts.push(code),
    ...config,
  });
  const working = works && harness.work();
  onTestFinished(() => harness.close().then(() => working));
  const handler = harness.handler();
  const post = async (name: string, init: RequestInit) =>
    (await handler(new Request(`http://localhost/v1/channels/${name}`, init))).status;
  return { harness, model, alerts, post, handler };
}
