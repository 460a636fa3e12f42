import { countTokens } from 'gpt-tokenizer';
import { ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { openTestHarness } from '../support/harness.ts';

const counts = new Map<string, number>();

/** By OpenAI's own tokenizer, which Longrein does not use. */
export function realTokens(text: string) {
  if (!counts.has(text)) counts.set(text, countTokens(text));
  return counts.get(text);
}

const messageTokens = ({ content, calls = [] }) =>
  calls.reduce((sum, call) => sum + 8 + realTokens(call.name + call.arguments), 4 + realTokens(content));

export const requestTokens = ({ instructions, tools, messages }) =>
  messages.reduce((sum, message) => sum + messageTokens(message), realTokens(instructions + JSON.stringify(tools)));

export const isSummary = (request) => /^(Summarise|Reduce)/.test(request.instructions);

export const textOf = (request) => request.messages.map((message) => message.content).join('\n');

export const filler = (words: number) => 'lorem '.repeat(words).trim();

/** An agent on a scripted model that counts real tokens and, like a provider, refuses a request over `limit`. */
export async function openWindowed(
  script,
  { window = 8000, limit = window, summary = () => 'working', scale = 1, tools = [], agent = {}, ...config } = {},
) {
  const steps = [];
  const refused = [];
  const model = scriptedModel(async (request) => {
    const inputTokens = Math.ceil(scale * requestTokens(request));
    if (inputTokens > limit) {
      refused.push(request);
      return new ModelError('context_too_long', 'Too long.', 'Shorten it.');
    }
    if (!isSummary(request)) steps.push(request);
    const reply = await (isSummary(request) ? summary(request) : script(request, steps.length));
    if (reply instanceof Error) return reply;
    return { ...(typeof reply === 'string' ? { text: reply } : reply), usage: { inputTokens } };
  });
  const main = { model: 'm', instructions: 'Help.', tools: tools.map((tool) => tool.name), ...agent };
  const models = { m: { model, contextWindow: window, retry: { attempts: 0 } } };
  const opened = await openTestHarness({ models, tools, agents: { main }, ...config });
  const say = (input, more = {}) => opened.harness.execute({ input, session: 's', ...more });
  return { ...opened, say, steps, refused, summaries: () => model.requests.filter(isSummary) };
}
