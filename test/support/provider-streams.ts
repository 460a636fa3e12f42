// The smallest valid streams of the protocols that the AI SDK speaks for us.
import { chatServer, sse } from './chat-server.ts';

type Turn = { text?: string; call?: [name: string, args: object]; signature?: string };

export function anthropicEvents({ text, call, signature }: Turn) {
  const blocks = [
    signature && [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: 'Hm.' },
      { type: 'signature_delta', signature },
    ],
    text && [
      { type: 'text', text: '' },
      { type: 'text_delta', text },
    ],
    call && [
      { type: 'tool_use', id: 'toolu_1', name: call[0], input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(call[1]) },
    ],
  ].filter(Boolean);
  const usage = {
    input_tokens: 100,
    cache_read_input_tokens: 1000,
    cache_creation_input_tokens: 200,
    output_tokens: 1,
  };
  return [
    { type: 'message_start', message: { id: 'msg_1', role: 'assistant', model: 'claude', content: [], usage } },
    ...blocks.flatMap(([block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block: block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 10 } },
    { type: 'message_stop' },
  ];
}

export function geminiEvents({ text, call, signature: thoughtSignature }: Turn) {
  const part = call ? { functionCall: { name: call[0], args: call[1] }, thoughtSignature } : { text };
  return [
    { candidates: [{ content: { role: 'model', parts: [part] } }] },
    { candidates: [{ finishReason: 'STOP' }], usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 10 } },
  ];
}

export function responsesEvents({
  text,
  call,
  signature,
  calls = call ? [call] : [],
}: Turn & { calls?: Turn['call'][] }) {
  const items = [
    signature && { type: 'reasoning', id: 'rs_1', encrypted_content: signature, summary: [] },
    text && { type: 'message', id: 'msg_1', role: 'assistant', phase: 'final_answer' },
    ...calls.map(([name, args], index) => ({
      type: 'function_call',
      id: `fc_${index + 1}`,
      call_id: `theirs_${index + 1}`,
      name,
      arguments: JSON.stringify(args),
      status: 'completed',
    })),
  ].filter(Boolean);
  return [
    { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'gpt' } },
    ...items.flatMap((item, index) => [
      {
        type: 'response.output_item.added',
        output_index: index,
        item: { ...item, encrypted_content: item.encrypted_content && 'partial' },
      },
      ...(item.type === 'message'
        ? [{ type: 'response.output_text.delta', item_id: item.id, output_index: index, delta: text }]
        : []),
      { type: 'response.output_item.done', output_index: index, item },
    ]),
    { type: 'response.completed', response: { usage: { input_tokens: 100, output_tokens: 10 } } },
  ];
}

export const EVENTS = {
  anthropic: anthropicEvents,
  google: geminiEvents,
  openai: responsesEvents,
  'openai-responses': responsesEvents,
  azure: responsesEvents,
};

export const providerStream = (provider: keyof typeof EVENTS, turn: Turn) => sse(...EVENTS[provider](turn));

/** Serves a script that is written for Chat Completions over the Responses protocol. */
export const responsesServer = (script: Parameters<typeof chatServer>[0]) =>
  chatServer(async (body, ...rest) => {
    const messages = body.input.map(chatMessageOf);
    const tools = body.tools?.map((tool) => ({ function: tool }));
    const stream = await script(Object.assign(body, { messages, tools }), ...rest);
    if (typeof stream !== 'string') return stream;
    const deltas = [...stream.matchAll(/^data: (\{.*)$/gm)].map(([, data]) => JSON.parse(data).choices[0]?.delta ?? {});
    const calls = deltas.flatMap((delta) => delta.tool_calls ?? []);
    const events = responsesEvents({
      text: deltas.map((delta) => delta.content ?? '').join(''),
      calls: calls.map(({ function: { name, arguments: args } }) => [name, JSON.parse(args)]),
    });
    return sse(...events);
  });

function chatMessageOf({ type, role, content, output, call_id: id, name, arguments: args }) {
  if (type === 'function_call_output') return { role: 'tool', tool_call_id: id, content: output };
  if (type === 'function_call') return { role: 'assistant', tool_calls: [{ id, function: { name, arguments: args } }] };
  const text = typeof content === 'string' ? content : content?.map((part) => part.text).join('');
  return { role: role === 'developer' ? 'system' : role, content: text };
}
