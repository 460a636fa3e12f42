import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { chatServer, delta, sse, wireCall } from '../support/chat-server.ts';
import { openTestHarness } from '../support/harness.ts';
import { dataPath, describeWithData, readJsonLines } from '../support/needs.ts';
import { filler, realTokens } from './windowed.ts';

const [TURNS, WINDOW] = [200, 16_000];
const THINK = { name: 'think', description: 'Think.', parameters: { type: 'object' } };
const WRITES = /^(book|cancel|update|modify|exchange|return|send|transfer|suspend|resume|enable|disable|refuel)/;

/** A domain's recorded turns in their order: the user's message, and the messages up to the answer. */
function joinTurns(domain: string) {
  const turns = [];
  for (const { messages } of readJsonLines('tau/conversations.jsonl.gz').filter((each) => each.domain === domain)) {
    const starts = messages.flatMap((message, index) => (message.role === 'user' ? [index] : []));
    turns.push(...starts.map((start, index) => messages.slice(start, starts[index + 1])));
  }
  return turns.filter((turn) => turn.at(-1).role === 'assistant' && turn[0].content).slice(0, TURNS);
}

const tokensOf = ({ content, tool_calls: calls }) =>
  (calls ?? []).reduce(
    (sum, call) => sum + 8 + realTokens(JSON.stringify(call.function)),
    4 + realTokens(content ?? ''),
  );
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const bodyTokens = ({ tools = [], messages }) => realTokens(JSON.stringify(tools)) + sum(messages.map(tokensOf));
const isSummary = ({ body }) => !body.tools;

/** Replays one session against a server that gives the recorded answers, and summaries as long as it may. */
async function replay(domain: string) {
  const turns = joinTurns(domain);
  const specs = [
    ...JSON.parse(readFileSync(dataPath(`tau/tools/${domain}.json`), 'utf8')).map((each) => each.function),
    THINK,
  ];
  const instructions = readFileSync(dataPath(`tau/policies/${domain}.md`), 'utf8');
  const facts = [];
  let [answers, results] = [[], []];

  const server = await chatServer((body) => {
    const { content, tool_calls: calls } = isSummary({ body }) ? { content: filler(body.max_tokens) } : answers.shift();
    return sse(
      delta({ content, tool_calls: calls?.map((call, index) => ({ ...call, index })) }, calls ? 'tool_calls' : 'stop'),
      { choices: [], usage: { prompt_tokens: bodyTokens(body), completion_tokens: 1 } },
      '[DONE]',
    );
  });
  const tools = specs.map(({ name, description, parameters }) => ({
    name,
    description,
    inputSchema: parameters,
    ...(WRITES.test(name) ? { effect: 'write', repeatable: true } : { effect: 'read' }),
    execute: () => results.shift().content,
  }));
  const { harness } = await openTestHarness({
    models: { mock: { ...server.model, contextWindow: WINDOW } },
    tools,
    agents: { main: { model: 'mock', instructions, tools: ['*'], context: { pinning: true } } },
    limits: { steps: Infinity, repeats: Infinity },
  });

  for (const [index, turn] of turns.entries()) {
    answers = turn.filter((message) => message.role === 'assistant');
    results = turn.filter((message) => message.role === 'tool');
    if (index % 25 === 0) {
      facts.push(`The code of turn ${index} is ${7919 * (index + 1)}.`);
      const pin = { role: 'assistant', tool_calls: [wireCall('pin', { key: `code ${index}`, value: facts.at(-1) })] };
      answers.unshift(pin);
      turn.splice(1, 0, pin, { role: 'tool', content: 'Pinned.' });
    }
    const run = await harness.execute({ input: turn[0].content, session: 's' });
    expect([run.status, answers, results]).toEqual(['completed', [], []]);
  }

  // Resending everything: the same conversation, with the first request's prompt and tools.
  const { tools: offered, messages } = server.requests[0].body;
  let held = bodyTokens({ tools: offered, messages: messages.slice(0, 1) });
  let resent = 0;
  for (const message of turns.flat()) {
    if (message.role === 'assistant') resent += held;
    held += tokensOf(message);
  }
  const { requests } = server;
  const sizes = requests.map(({ body }) => bodyTokens(body));
  const steps = requests.filter((request) => !isSummary(request));
  const extending = steps.filter(({ raw }, index) => index > 0 && raw.startsWith(steps[index - 1].raw.slice(0, -2)));

  expect(turns).toHaveLength(TURNS);
  expect(Math.max(...sizes)).toBeLessThan(WINDOW);
  expect(extending.length / steps.length).toBeGreaterThanOrEqual(0.9);
  for (const fact of facts) expect(steps.at(-1).raw).toContain(fact);
  return { sent: sum(sizes), resent };
}

describeWithData('tau', 'sessions of 200 recorded turns on a window of 16,000 tokens', () => {
  test('together take 70% fewer input tokens; each keeps its pins, and 90% of its steps extend the one before', async () => {
    const sessions = [await replay('airline'), await replay('retail'), await replay('telecom')];
    const saved = 1 - sum(sessions.map(({ sent }) => sent)) / sum(sessions.map(({ resent }) => resent));
    expect(saved).toBeGreaterThanOrEqual(0.7);
    // Telecom's prompt and tools take 42% of the window, and it saves just under 70%.
    for (const { sent, resent } of sessions) expect(1 - sent / resent).toBeGreaterThan(0.68);
  }, 300_000);
});
