import { expect, onTestFinished } from 'vitest';
import { createHarness } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { TEST_KEY } from '../support/stores.ts';

export const eventually = <Value>(read: () => Value) => expect.poll(read, { timeout: 20_000 });

export const echo = ({ messages }) => `Got: ${messages.at(-1).content}`;

/** A harness with a worker, whose scripted model echoes unless it is given a script. */
export async function open({ script = echo, ...config }) {
  const [model, alerts] = [scriptedModel(script), [] as string[]];
  const harness = await createHarness({
    store: ':memory:',
    key: TEST_KEY,
    models: { main: model },
    agents: { support: { model: 'main', instructions: 'Help.', tools: config.tools?.map(({ name }) => name) } },
    log: ({ alert, code }) => alert && alerts.push(code),
    ...config,
  });
  const working = harness.work();
  onTestFinished(() => harness.close().then(() => working));
  const handler = harness.handler();
  const post = async (name: string, init: RequestInit) =>
    (await handler(new Request(`http://localhost/v1/channels/${name}`, init))).status;
  return { harness, model, alerts, post, handler };
}
