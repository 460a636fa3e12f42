import { isRecord, parseJson } from '../../json.ts';
import type { AssistantMessage, Message } from '../../messages/message.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import type { ReasoningState } from './answer.ts';

const END = ']}';

/** A request's bytes so far, with room to grow. */
type Body = { front: Buffer; bytes: Buffer; length: number; messages: number; last: Message | undefined };

function extend(body: Body, text: string): number {
  const needed = body.length + Buffer.byteLength(text);
  if (needed > body.bytes.length) body.bytes = Buffer.concat([body.bytes.subarray(0, body.length)], 2 * needed);
  return body.length + body.bytes.write(text, body.length);
}

/**
 * Builds Chat Completions bodies. A history only grows at its end, so its body does too: a step serialises and copies
 * only what it adds. A fresh buffer for each request would bring on a full garbage collection every 150 steps.
 */
export class RequestWriter {
  readonly #endpoint: Endpoint;
  readonly #bodies = new WeakMap<ModelRequest['messages'], Body>();
  readonly #tools = new WeakMap<ToolSpec, string>();
  readonly #fronts = new WeakMap<ModelRequest['tools'], Omit<ModelRequest, 'messages'> & { bytes: Buffer }>();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** The bytes are good until the next request with the same `messages` array. */
  write(request: ModelRequest): Buffer {
    const { messages } = request;
    const front = this.#front(request);
    let body = this.#bodies.get(messages);
    if (!body || body.last !== messages[body.messages - 1] || (body.front !== front && !body.front.equals(front))) {
      body = { front, bytes: front, length: front.length, messages: 0, last: undefined };
      this.#bodies.set(messages, body);
    }
    body.front = front;
    for (const message of messages.slice(body.messages)) {
      const comma = body.messages++ > 0 || request.instructions ? ',' : '';
      body.length = extend(body, comma + JSON.stringify(this.#wireMessage(message)));
      body.last = message;
    }
    const end = extend(body, END);
    return body.bytes.subarray(0, end);
  }

  /** All that comes before the conversation. */
  #front({ instructions, tools, settings }: ModelRequest): Buffer {
    const known = this.#fronts.get(tools);
    if (known?.instructions === instructions && known.settings === settings) return known.bytes;
    const { provider, vendor, model } = this.#endpoint;
    const { toolChoice: choice, reasoning } = settings;
    const fields = JSON.stringify({
      model,
      stream: true,
      stream_options: { include_usage: true },
      temperature: settings.temperature,
      [vendor?.outputLimitField ?? 'max_tokens']: settings.maxOutputTokens,
      ...(reasoning &&
        (provider === 'openrouter' ? { reasoning: { effort: reasoning } } : { reasoning_effort: reasoning })),
      ...(tools.length > 0 && { tool_choice: isRecord(choice) ? { type: 'function', function: choice } : choice }),
      ...settings.providerOptions?.[provider],
    });
    const offered = tools.length > 0 ? `,"tools":[${tools.map((tool) => this.#wireTool(tool)).join(',')}]` : '';
    const system = instructions && JSON.stringify({ role: 'system', content: instructions });
    const bytes = Buffer.from(`${fields.slice(0, -1)}${offered},"messages":[${system}`);
    this.#fronts.set(tools, { instructions, tools, settings, bytes });
    return bytes;
  }

  #wireTool(tool: ToolSpec): string {
    let json = this.#tools.get(tool);
    if (json === undefined) {
      const { name, description, inputSchema: parameters } = tool;
      this.#tools.set(tool, (json = JSON.stringify({ type: 'function', function: { name, description, parameters } })));
    }
    return json;
  }

  #wireMessage(message: Message): object {
    if (message.role === 'user') return { role: 'user', content: message.content };
    if (message.role === 'assistant') return this.#wireAnswer(message);
    // This protocol has no flag for a failed call, so the text must say it.
    const label = message.isError && !/^error/i.test(message.content) ? 'Error: ' : '';
    return { role: 'tool', tool_call_id: message.callId, content: label + message.content };
  }

  #wireAnswer({ content, calls, reasoning }: AssistantMessage): object {
    const state = reasoning?.origin === originOf(this.#endpoint) ? (reasoning.state as ReasoningState) : undefined;
    if (!calls?.length) return { role: 'assistant', content, ...state?.message };
    return {
      role: 'assistant',
      content: content || null,
      ...(this.#endpoint.vendor?.needsReasoningContent && { reasoning_content: '' }),
      ...state?.message,
      tool_calls: calls.map(({ id, name, arguments: args }, index) => ({
        id,
        type: 'function',
        // Some servers parse the arguments of past calls, and would refuse every later request over one bad call.
        function: { name, arguments: isRecord(parseJson(args)) ? args : '{}' },
        extra_content: state?.calls?.[index] ?? undefined,
      })),
    };
  }
}
