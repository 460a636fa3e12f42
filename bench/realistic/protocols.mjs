// The scripted model's answers over Anthropic's and OpenAI's own protocols, with every event that the real services send.

export function* anthropicMessages(call, usage, words) {
  const counts = { input_tokens: usage.input, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
  const message = { id: 'msg_1', type: 'message', role: 'assistant', model: 'claude', content: [], stop_reason: null };
  const block = call
    ? { type: 'tool_use', id: 'toolu_1', name: call.name, input: {}, caller: { type: 'direct' } }
    : { type: 'text', text: '' };
  const deltas = call
    ? [{ type: 'input_json_delta', partial_json: JSON.stringify(call.args) }]
    : words.map((text) => ({ type: 'text_delta', text }));
  yield { type: 'message_start', message: { ...message, usage: { ...counts, output_tokens: 1 } } };
  yield { type: 'content_block_start', index: 0, content_block: block };
  yield { type: 'ping' };
  for (const delta of deltas) yield { type: 'content_block_delta', index: 0, delta };
  yield { type: 'content_block_stop', index: 0 };
  const delta = { stop_reason: call ? 'tool_use' : 'end_turn', stop_sequence: null };
  yield { type: 'message_delta', delta, usage: { ...counts, output_tokens: usage.output } };
  yield { type: 'message_stop' };
}

/** Three of its events repeat the request's tools. */
export function* openAiResponses(call, usage, words, body) {
  const response = {
    id: 'resp_1',
    created_at: 1,
    model: 'gpt',
    error: null,
    output: [],
    tools: JSON.parse(body).tools,
  };
  const at = { item_id: 'item_1', output_index: 0 };
  const [args, text] = [JSON.stringify(call?.args), words.join('')];
  const part = { type: 'output_text', annotations: [], text };
  const begun = call
    ? { id: at.item_id, type: 'function_call', call_id: 'call_1', name: call.name, arguments: '' }
    : { id: at.item_id, type: 'message', role: 'assistant', content: [] };
  const item = { ...begun, status: 'completed', ...(call ? { arguments: args } : { content: [part] }) };
  yield { type: 'response.created', response };
  yield { type: 'response.in_progress', response };
  yield { type: 'response.output_item.added', output_index: 0, item: { ...begun, status: 'in_progress' } };
  if (call) {
    yield { type: 'response.function_call_arguments.delta', ...at, delta: args };
    yield { type: 'response.function_call_arguments.done', ...at, arguments: args };
  } else {
    yield { type: 'response.content_part.added', ...at, content_index: 0, part: { ...part, text: '' } };
    for (const delta of words) yield { type: 'response.output_text.delta', ...at, content_index: 0, delta };
    yield { type: 'response.output_text.done', ...at, content_index: 0, text };
    yield { type: 'response.content_part.done', ...at, content_index: 0, part };
  }
  yield { type: 'response.output_item.done', output_index: 0, item };
  const counts = { input_tokens: usage.input, output_tokens: usage.output };
  yield { type: 'response.completed', response: { ...response, status: 'completed', output: [item], usage: counts } };
}
