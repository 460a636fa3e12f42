import { expect, test } from 'vitest';
import { chatServer, streamOf } from '../../../test/support/chat-server.ts';
import { openTestHarness } from '../../../test/support/harness.ts';
import { providerStream } from '../../../test/support/provider-streams.ts';

// A dollar pays for 100,000 tokens of output.
const price = { input: 0, output: 10 };

async function run(server, model, agent, config = {}) {
  const opened = await openTestHarness({
    models: { main: { ...server.model, price, contextWindow: 1e6, ...model } },
    agents: { main: { model: 'main', instructions: 'Help.', ...agent } },
    ...config,
  });
  return { ...opened, outcome: await opened.harness.execute({ input: 'Go' }) };
}

const bodiesOf = (server) => server.requests.map(({ raw }) => JSON.parse(raw));

const refuse = (response, message) =>
  void response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }));

async function sentToClaude(settings, cost) {
  const server = await chatServer(() => providerStream('anthropic', { text: 'Done.' }));
  await run(server, { provider: 'anthropic', model: 'claude-haiku-4-5' }, { settings, limits: { cost } });
  const [body] = bodiesOf(server);
  return [body.max_tokens, body.thinking?.budget_tokens];
}

const ownBudget = { anthropic: { thinking: { type: 'enabled', budgetTokens: 30_000 } } };

test.for([
  [{ reasoning: 'high', maxOutputTokens: 1000 }, 0.015_005, [1000, undefined]],
  [{ reasoning: 'high', maxOutputTokens: 1000 }, 0.100_005, [10_000, 9000]],
  [{ providerOptions: ownBudget, maxOutputTokens: 1000 }, 0.100_005, [10_000, 9000]],
  [{ reasoning: 'high' }, 0.100_005, [10_000, 5904]],
  [{ reasoning: 'high' }, 5, [64_000, 38_400]],
])("Claude's thinking with %j stays within $%d", async ([settings, cost, sent]) => {
  expect(await sentToClaude(settings, cost)).toEqual(sent);
});

test.for(['minimal', 'low', 'medium', 'high', 'xhigh', 'max'])(
  'with money enough, the effort %s thinks as long as without a limit',
  async (reasoning) => {
    const settings = { reasoning, maxOutputTokens: 1000 };
    expect(await sentToClaude(settings, 100)).toEqual(await sentToClaude(settings, Infinity));
  },
);

test("Claude's thinking on Bedrock stays within the limit", async () => {
  const server = await chatServer((_, response) => refuse(response, 'Recorded only.'));
  const model = { provider: 'bedrock', model: 'us.anthropic.claude-haiku-4-5-20251001-v1:0', apiKey: 'key' };
  await run(server, model, { settings: { reasoning: 'high' }, limits: { cost: 0.100_005 } });
  const [{ inferenceConfig, additionalModelRequestFields }] = bodiesOf(server);
  expect([inferenceConfig.maxTokens, additionalModelRequestFields.thinking.budget_tokens]).toEqual([10_000, 5904]);
});

test("an answer may take all of a run's limit, and a quarter of a budget that others share", async () => {
  const server = await chatServer(() => streamOf({ content: 'Done.' }));
  await run(server, {}, { limits: { cost: 2.000_005 } });
  await run(server, {}, {}, { budgets: [{ per: 'user', cost: 2.000_005, every: 'day' }] });
  expect(bodiesOf(server).map((body) => body.max_tokens)).toEqual([200_000, 50_000]);
});

test.for([
  ['max_tokens is too large: 200000. This model supports at most 65536 completion tokens.', [200_000, 65_536]],
  ['maxOutputTokens: the supported range is from 1 (inclusive) to 65537 (exclusive).', [200_000, 65_536]],
  ['Invalid max_tokens.', [200_000, 100_000, 50_000]],
])('a cap that is refused with %j is lowered, once for all runs', async ([message, sent]) => {
  const server = await chatServer((body, response) =>
    body.max_tokens > 65_536 ? refuse(response, message) : streamOf({ content: 'Done.' }),
  );
  const { harness, outcome } = await run(server, {}, { limits: { cost: 2.000_005 } });
  await harness.execute({ input: 'Again' });
  expect(outcome.text).toBe('Done.');
  expect(bodiesOf(server).map((body) => body.max_tokens)).toEqual([...sent, sent.at(-1)]);
});

test.for([
  [{ max_tokens: 50_000 }, []],
  [{ max_completion_tokens: 50_000 }, []],
  [{ max_tokens: 500 }, [[500, undefined]]],
  [{ max_completion_tokens: 500 }, [[undefined, 500]]],
  [{ max_tokens: -1 }, [[10_000, undefined]]],
])('the provider option %j stays within a cost limit', async ([raw, sent]) => {
  const server = await chatServer(() => streamOf({ content: 'Done.' }));
  const agent = { settings: { providerOptions: { groq: raw } }, limits: { cost: 0.100_005 } };
  const { outcome } = await run(server, { provider: 'groq', apiKey: 'key' }, agent);
  expect(bodiesOf(server).map((body) => [body.max_tokens, body.max_completion_tokens])).toEqual(sent);
  expect(outcome.error?.code).toBe(sent.length > 0 ? undefined : 'cost_limit');
});
