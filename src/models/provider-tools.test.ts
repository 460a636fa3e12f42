import { anthropic } from '@ai-sdk/anthropic';
import { expect, test } from 'vitest';
import { chatServer, sse } from '../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../test/support/harness.ts';
import { anthropicEvents, geminiEvents, providerStream } from '../../test/support/provider-streams.ts';
import { newSqlite } from '../../test/support/stores.ts';

const SEARCH = { search: anthropic.tools.webSearch_20250305({ maxUses: 2 }) };
const OPAQUE = 'Eq/4111111111111111/x';
const PAGE = { type: 'web_search_result', url: 'https://example.com/a', title: 'Card 4111 1111 1111 1111' };

function searching(turn, stopReason?) {
  const [start, ...rest] = anthropicEvents(turn);
  const blocks = [
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'rates' } },
    { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [{ ...PAGE, encrypted_content: OPAQUE }] },
  ].flatMap((block, at) => [
    { type: 'content_block_start', index: 10 + at, content_block: block },
    { type: 'content_block_stop', index: 10 + at },
  ]);
  return sse(start, ...blocks, ...rest).replace('end_turn', stopReason ?? 'end_turn');
}

async function open(replies, { provider = 'anthropic', providerTools = SEARCH, ...config } = {}) {
  const { baseUrl, requests } = await chatServer((_, __, count) => replies[count - 1]);
  const model = { anthropic: 'claude-opus-4-6', google: 'gemini-3-pro-preview' }[provider] ?? 'gpt-5-mini';
  const mail = testTool('mail', 'write', () => 'sent', { outgoing: true });
  const { harness } = await openTestHarness({
    models: { main: { provider, model, baseUrl, apiKey: 'key-1' } },
    tools: [mail],
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['mail'], providerTools } },
    ...config,
  });
  return { harness, requests, mail };
}

const DONE = providerStream('anthropic', { text: 'Done.' });

test('a search is journaled with its sources, and goes back masked after a restart', async () => {
  const store = await newSqlite();
  const first = await open([searching({ text: 'Found.' })], { store });
  const run = await first.harness.execute({ session: 's', input: 'Go' });
  const answered = (await first.harness.runs.events(run.id)).find(({ type }) => type === 'model.answered');
  const messages = await first.harness.sessions.messages('s');
  await first.harness.close();
  const { harness, requests } = await open([DONE], { store });
  await harness.execute({ session: 's', input: 'Again' });

  expect(first.requests[0].body.tools.at(-1)).toMatchObject({ type: 'web_search_20250305', max_uses: 2 });
  expect(answered).toMatchObject({ providerCalls: [{ name: 'search' }], sources: [{ url: PAGE.url }] });
  expect(JSON.stringify([answered, messages, requests[0].body])).not.toContain('4111 1111');
  expect(requests[0].body.messages[1].content).toMatchObject([
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'rates' } },
    { type: 'web_search_tool_result', content: [{ url: PAGE.url, encrypted_content: OPAQUE }] },
    { type: 'text', text: 'Found.' },
  ]);
});

test('an outgoing call needs approval once a search has run, even in the same answer', async () => {
  const searched = await open([searching({ call: ['mail', {}] })]);
  const unsearched = await open([providerStream('anthropic', { call: ['mail', {}] }), DONE]);

  expect((await searched.harness.execute({ input: 'Go' })).waits).toMatchObject([{ kind: 'approval' }]);
  expect(searched.mail.execute).not.toHaveBeenCalled();
  expect((await unsearched.harness.execute({ input: 'Go' })).status).toBe('completed');
});

test("Gemini's grounding counts as outside text", async () => {
  const events = geminiEvents({ call: ['mail', {}] });
  events[1].candidates[0].groundingMetadata = { webSearchQueries: ['rates'] };
  const providerTools = { search: 'google.google_search' };
  const { harness, requests } = await open([sse(...events)], { provider: 'google', providerTools });

  expect((await harness.execute({ input: 'Go' })).waits).toMatchObject([{ kind: 'approval' }]);
  expect(requests[0].raw).toContain('googleSearch');
});

test('a turn that the provider pauses goes on', async () => {
  const { harness, requests } = await open([searching({}, 'pause_turn'), DONE]);
  expect(await harness.execute({ input: 'Go' })).toMatchObject({ status: 'completed', text: 'Done.' });
  expect(requests[1].body.messages.at(-1).content.at(-1).type).toBe('web_search_tool_result');
});

test("a model is offered only its own provider's tools", async () => {
  const { baseUrl } = await chatServer(() => DONE);
  const openai = await chatServer(() => providerStream('openai', { text: 'Done.' }));
  const models = {
    main: { provider: 'openai', model: 'gpt-5-mini', baseUrl: openai.baseUrl, apiKey: 'key-1' },
    spare: { provider: 'anthropic', model: 'claude-opus-4-6', baseUrl, apiKey: 'key-1' },
  };
  const main = {
    model: ['main', 'spare'],
    instructions: 'Help.',
    providerTools: { ...SEARCH, web: 'openai.web_search' },
  };
  await (await openTestHarness({ models, agents: { main } })).harness.execute({ input: 'Go' });
  expect(openai.requests[0].body.tools).toEqual([{ type: 'web_search' }]);
});

test.for([
  [{ search: 'openai.web_search' }, 'none of its models can run openai.web_search'],
  [{ search: 'web_search' }, "an id such as 'openai.web_search'"],
  [{ mail: 'anthropic.web_search_20250305' }, 'a tool has that name too'],
  [{ shell: anthropic.tools.bash_20250124({}) }, 'which its provider does not run'],
])('a provider tool that cannot work is refused at the start: %#', async ([providerTools, problem]) => {
  await expect(open([], { providerTools })).rejects.toThrow(problem);
});
