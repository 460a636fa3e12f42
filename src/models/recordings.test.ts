// Real providers' replies, read by our adapters and by the plain readers below, which share no code with them.
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { chatServer } from '../../test/support/chat-server.ts';
import { seededRandom } from '../../test/support/clock.ts';
import { describeWithData, readJsonLines } from '../../test/support/needs.ts';
import { deploy } from '../app/harness.ts';

const eventsOf = (body) =>
  body
    .split(/\r?\n/)
    .filter((line) => line.startsWith('data:') && !line.includes('[DONE]'))
    .map((line) => JSON.parse(line.slice(5)));
const chunksOf = ({ stream, body }) => (stream ? eventsOf(body) : [JSON.parse(body)]);
const parsed = (args) => (typeof args === 'string' ? JSON.parse(args || '{}') : (args ?? {}));
const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');

function readChat(recording) {
  const chunks = chunksOf(recording);
  if (chunks.some((chunk) => chunk.error)) return { fails: true };
  const messages = chunks.flatMap((chunk) => chunk.choices?.[0]?.delta ?? chunk.choices?.[0]?.message ?? []);
  const calls = [];
  for (const piece of messages.flatMap((message) => message.tool_calls ?? [])) {
    if (piece.function?.name) calls.push([piece.function.name, '']);
    calls.at(-1)[1] += piece.function?.arguments ?? '';
  }
  const usage = chunks.map((chunk) => chunk.usage ?? chunk.x_groq?.usage).findLast(Boolean) ?? {};
  const { prompt_tokens: input = 0, completion_tokens: output = 0, total_tokens: total = 0 } = usage;
  const cached = usage.prompt_tokens_details?.cached_tokens ?? usage.cached_tokens ?? 0;
  const text = messages.map((message) => textOf(message.content) || (message.refusal ?? '')).join('');
  return {
    text: text.replace(/^\s*<think>.*?<\/think>\s*/s, ''),
    calls,
    usage: [input, Math.max(output, total - input), cached],
  };
}

function readResponses(recording) {
  const chunks = chunksOf(recording);
  const response = recording.stream ? chunks.findLast((event) => event.response)?.response : chunks[0];
  if (response.error) return { fails: true };
  const done = chunks.filter((event) => event.type === 'response.output_item.done').map((event) => event.item);
  const items = recording.stream ? done : response.output;
  const deltas = chunks.filter((event) => event.type === 'response.output_text.delta').map((event) => event.delta);
  const { input_tokens: input = 0, output_tokens: output = 0, input_tokens_details: details } = response.usage ?? {};
  return {
    text: (recording.stream
      ? deltas
      : items.filter((item) => item.type === 'message').map((item) => textOf(item.content))
    ).join(''),
    calls: items.filter((item) => item.type === 'function_call').map((item) => [item.name, item.arguments]),
    usage: [input, output, details?.cached_tokens ?? 0],
  };
}

function readAnthropic(recording) {
  const chunks = chunksOf(recording);
  const message = recording.stream ? chunks.find((event) => event.message).message : chunks[0];
  const blocks = [...(message.content ?? [])];
  for (const { type, message: next, content_block: block, delta, usage } of chunks) {
    if (next && next !== message) blocks.push(...next.content);
    if (type === 'content_block_start') blocks.push({ ...block });
    if (delta?.type === 'text_delta') blocks.at(-1).text += delta.text;
    if (delta?.partial_json) blocks.at(-1).json = (blocks.at(-1).json ?? '') + delta.partial_json;
    if (type === 'message_delta') Object.assign(message, delta, { usage: { ...message.usage, ...usage } });
  }
  if (message.stop_reason === 'refusal') return { fails: true };
  const { iterations = [], cache_read_input_tokens: read = 0 } = message.usage;
  const billed = iterations?.some(({ type }) => type === 'compaction') ? iterations : [message.usage];
  const [input, output] = ['input_tokens', 'output_tokens'].map((name) =>
    billed.reduce((sum, each) => sum + each[name], 0),
  );
  return {
    text: textOf(blocks.filter((block) => block.type === 'text')),
    calls: blocks.filter((block) => block.type === 'tool_use').map((block) => [block.name, block.json ?? block.input]),
    usage: [input + read + (message.usage.cache_creation_input_tokens ?? 0), output, read],
  };
}

function readGemini(recording) {
  const chunks = chunksOf(recording);
  if (chunks.some((chunk) => chunk.promptFeedback?.blockReason || chunk.candidates?.[0]?.finishReason === 'SAFETY'))
    return { fails: true };
  const parts = chunks.flatMap((chunk) => chunk.candidates?.[0]?.content?.parts ?? []);
  const usage = chunks.findLast((chunk) => chunk.usageMetadata)?.usageMetadata ?? {};
  const calls = [];
  for (const { name, args = {}, partialArgs = [] } of parts.flatMap((part) => part.functionCall ?? [])) {
    if (name) calls.push([name, args]);
    for (const { jsonPath, stringValue, numberValue } of partialArgs) {
      const steps = jsonPath.match(/\w+/g);
      const holder = steps
        .slice(0, -1)
        .reduce((at, step, index) => (at[step] ??= /^\d/.test(steps[index + 1]) ? [] : {}), calls.at(-1)[1]);
      holder[steps.at(-1)] = numberValue ?? (holder[steps.at(-1)] ?? '') + stringValue;
    }
  }
  const count = (name) => usage[`${name}TokenCount`] ?? 0;
  return {
    text: textOf(parts.filter((part) => !part.thought)),
    calls,
    usage: [count('prompt') + count('toolUsePrompt'), count('candidates') + count('thoughts'), count('cachedContent')],
  };
}

const PROTOCOLS = {
  'openai-chat': ['openai-compatible', readChat],
  'openai-responses': ['openai-responses', readResponses],
  'anthropic-messages': ['anthropic', readAnthropic],
  gemini: ['google', readGemini],
};

function errorClassOf({ status, body }) {
  if (body.includes('insufficient_quota')) return 'no_quota';
  if (status === 200) return /refusal|blockReason|SAFETY/.test(body) ? 'content_refused' : 'bad_model_request';
  return status === 429 ? 'rate_limited' : 'bad_model_request';
}

// Longrein offers none of these recordings' hosted tools. The provider packages cannot read the three replies, and
// calls to OpenAI's own tools come through as calls to tools that the agent does not have.
const UNREADABLE = /xai-(file|web)-search-tool.1.json|test_in_flight_mcp_call_history_is_accepted#0/;
const BUILT_IN = /^(apply_patch|tool_search|write_sql|local_shell|shell)$/;

function expectedOf(recording, read) {
  if (UNREADABLE.test(recording.id)) return { error: 'model_unreachable' };
  const { fails, text, calls, usage } = recording.status === 200 ? read(recording) : { fails: true };
  if (fails) return { error: errorClassOf(recording) };
  return { text, streamed: text, calls: calls.map(([name, args]) => [name, parsed(args)]), usage };
}

describeWithData('providers', 'recorded replies', () => {
  test.for(Object.keys(PROTOCOLS))(
    '%s: each is read rightly, cut at random bytes',
    { timeout: 120_000 },
    async (protocol) => {
      const [provider, read] = PROTOCOLS[protocol];
      const recordings = readJsonLines('providers/responses.jsonl.gz').filter((each) => each.protocol === protocol);
      const random = seededRandom(7);
      let served = 0;
      const server = await chatServer(async (asked, response) => {
        // After an unknown model, the provider is asked for its list.
        if (!asked) return void response.writeHead(404).end();
        const { status, headers, body } = recordings[served++];
        const bytes = Buffer.from(body);
        // One cut falls inside a character, if any has several bytes, and one inside a line's end.
        const cuts = [bytes.findIndex((byte) => byte > 127) + 1, bytes.indexOf('\n'), bytes.indexOf('\r') + 1];
        cuts.push(...Array.from({ length: 8 }, () => Math.floor(random() * bytes.length)), bytes.length);
        response.writeHead(status, headers);
        let from = 0;
        for (const to of cuts.filter((cut) => cut > 0).toSorted((a, b) => a - b)) {
          response.write(bytes.subarray(from, (from = to)));
          await setImmediate();
        }
        response.end();
      });
      const { model } = (await deploy({ models: { main: { ...server.model, provider } } })).routes.get('main');

      for (const recording of recordings) {
        let streamed = '';
        const onDelta = ({ type, text }) => void (streamed += type === 'text.delta' ? text : '');
        const request = { instructions: '', messages: [{ role: 'user', content: 'Hi' }], tools: [], settings: {} };
        const got = await model.generate(request, { signal: new AbortController().signal, onDelta }).then(
          ({ text, calls, usage }) => ({
            text,
            streamed,
            calls: calls
              .filter(({ name }) => provider !== 'openai-responses' || !BUILT_IN.test(name))
              .map((call) => [call.name, parsed(call.arguments)]),
            usage: [usage.inputTokens, usage.outputTokens, usage.cachedTokens],
          }),
          (error) => ({ error: error.code }),
        );
        expect.soft(got, recording.id).toEqual(expectedOf(recording, read));
      }
      expect(served).toBe(recordings.length);
      await model.close?.();
    },
  );
});
