import { expect, test } from 'vitest';
import { chatServer } from '../../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../../test/support/harness.ts';
import { providerStream } from '../../../test/support/provider-streams.ts';

async function askTwice(provider, model, settings) {
  const { baseUrl, requests } = await chatServer(() => providerStream(provider, { text: 'Done.' }));
  const models = { main: { provider, model, baseUrl, apiKey: 'key-1' } };
  const { harness, logged } = await openTestHarness({
    models,
    agents: { main: { model: 'main', instructions: 'Help.', settings } },
  });
  for (const input of ['One', 'Two']) expect((await harness.execute({ input })).text).toBe('Done.');
  const warnings = logged.filter(({ code }) => code === 'model_warning').map(({ message }) => message);
  return { body: requests[0].body, warnings };
}

test.for([
  ['openai', 'openai-responses', { user: 'u-1' }],
  ['openai-responses', 'openai', { safety_identifier: 'u-1' }],
  ['azure', 'openai', { user: 'u-1' }],
  ['google', 'gemini', { cachedContent: 'u-1' }],
])('%s takes options under the name %s', async ([provider, name, options]) => {
  const model = provider === 'google' ? 'gemini-3-pro-preview' : 'gpt-5-mini';
  const { body, warnings } = await askTwice(provider, model, { providerOptions: { [name]: options } });
  expect([Object.values(body).includes('u-1'), warnings]).toEqual([true, []]);
});

test('topP, stop and seed are sent', async () => {
  const { body } = await askTwice('google', 'gemini-2.5-pro', { topP: 0.5, stop: ['END'], seed: 7 });
  expect(body.generationConfig).toMatchObject({ topP: 0.5, stopSequences: ['END'], seed: 7 });
});

test('the effort max is sent', async () => {
  const { body } = await askTwice('anthropic', 'claude-opus-4-6', { reasoning: 'max' });
  expect(body.output_config.effort).toBe('max');
});

test('a setting or an option that the package drops is logged once', async () => {
  const { warnings } = await askTwice('openai', 'gpt-5-mini', { seed: 7, providerOptions: { openai: { usre: 'u' } } });
  expect(warnings).toEqual([
    'openai/gpt-5-mini: seed is not supported.',
    'openai/gpt-5-mini: The provider option "usre" is not supported.',
  ]);
});

test('a forced call that the package turns into a free choice is logged, and still enforced', async () => {
  const turns = [{ text: 'No need.' }, { call: ['look', {}] }, { text: 'Done.' }];
  const { baseUrl, requests } = await chatServer((_, __, count) => providerStream('anthropic', turns[count - 1]));
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };
  const settings = { toolChoice: 'required', providerOptions };
  const look = testTool('look', 'read');
  const { harness, logged } = await openTestHarness({
    models: { main: { provider: 'anthropic', model: 'claude-sonnet-4-6', baseUrl, apiKey: 'key-1' } },
    tools: [look],
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['look'], settings } },
  });

  expect((await harness.execute({ input: 'Go' })).text).toBe('Done.');
  expect([requests[0].body.tool_choice.type, look.execute.mock.calls.length]).toEqual(['auto', 1]);
  expect(logged.filter(({ message }) => message.includes('toolChoice is not supported'))).toHaveLength(1);
});
