import type { AssistantMessage, FilePart, Message } from '../../base/messages/message.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fitArguments, fitCallId, fitName } from '../fit/calls.ts';
import { fitSchema, isStrict } from '../fit/schemas.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';
import type { ReasoningState } from './answer.ts';
import { optionFields, settingFields } from './dialects.ts';

const END = ']}';

/** A request's bytes so far, with room to grow. */
type Body = { front: Buffer; bytes: Buffer; length: number; messages: number; last: Message | undefined };

function extend(body: Body, text: string): number {
  const needed = body.length + Buffer.byteLength(text);
  if (needed > body.bytes.length) body.bytes = Buffer.concat([body.bytes.subarray(0, body.length)], 2 * needed);
  return body.length + body.bytes.write(text, body.length);
}

function wireFile({ mediaType, data, name }: FilePart): object {
  const url = `data:${mediaType};base64,${data}`;
  if (mediaType.startsWith('image/')) return { type: 'image_url', image_url: { url } };
  return { type: 'file', file: { filename: name ?? 'document.pdf', file_data: url } };
}

/**
 * Builds Chat Completions bodies. A history only grows at its end, so its body does too: a step serialises and copies
 * only what it adds. A fresh buffer for each request would bring on a full garbage collection every 150 steps.
 */
export class RequestWriter {
  readonly #endpoint: Endpoint;
  readonly #origin: string;
  readonly #bodies = new WeakMap<ModelRequest['messages'], Body>();
  readonly #tools = new WeakMap<ToolSpec, string>();
  readonly #fronts = new WeakMap<ModelRequest['tools'], Omit<ModelRequest, 'messages'> & { bytes: Buffer }>();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#origin = originOf(endpoint);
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
  #front({ instructions, tools, settings, outputSchema }: ModelRequest): Buffer {
    const known = this.#fronts.get(tools);
    if (known?.instructions === instructions && known.settings === settings && known.outputSchema === outputSchema)
      return known.bytes;
    const { provider, vendor, model } = this.#endpoint;
    // Most servers hold the whole answer to the schema, which leaves no way to call a tool.
    const hasSchemaMode = outputSchema?.type === 'object' && !vendor?.takesNoSchema && tools.length === 0;
    const fields = JSON.stringify({
      model,
      stream: true,
      ...settingFields(this.#endpoint, settings, tools.length > 0),
      ...(hasSchemaMode && {
        response_format: {
          type: 'json_schema',
          json_schema: { name: 'output', schema: outputSchema, strict: isStrict(outputSchema) },
        },
      }),
      ...optionFields(provider, settings),
    });
    const offered = tools.length > 0 ? `,"tools":[${tools.map((tool) => this.#wireTool(tool)).join(',')}]` : '';
    const system = instructions && JSON.stringify({ role: 'system', content: instructions });
    const bytes = Buffer.from(`${fields.slice(0, -1)}${offered},"messages":[${system}`);
    this.#fronts.set(tools, { instructions, tools, settings, outputSchema, bytes });
    return bytes;
  }

  #wireTool(tool: ToolSpec): string {
    let json = this.#tools.get(tool);
    if (json === undefined) {
      const [name, parameters] = [fitName(tool.name), fitSchema(tool.inputSchema, this.#origin)];
      const { description } = tool;
      this.#tools.set(tool, (json = JSON.stringify({ type: 'function', function: { name, description, parameters } })));
    }
    return json;
  }

  #wireMessage(message: Message): object {
    if (message.role === 'user') {
      const { content: text, files } = message;
      if (!files?.length) return { role: 'user', content: text };
      return { role: 'user', content: [...(text ? [{ type: 'text', text }] : []), ...files.map(wireFile)] };
    }
    if (message.role === 'assistant') return this.#wireAnswer(message);
    // This protocol has no flag for a failed call, so the text must say it.
    const label = message.isError && !/^error/i.test(message.content) ? 'Error: ' : '';
    return { role: 'tool', tool_call_id: fitCallId(message.callId, this.#origin), content: label + message.content };
  }

  #wireAnswer({ content, calls, reasoning }: AssistantMessage): object {
    const state = reasoning?.state as ReasoningState | undefined;
    if (!calls?.length) return { role: 'assistant', content, ...state?.message };
    return {
      role: 'assistant',
      content: content || null,
      ...(this.#endpoint.vendor?.needsReasoningContent && { reasoning_content: '' }),
      ...state?.message,
      tool_calls: calls.map(({ id, name, arguments: args }, index) => ({
        id: fitCallId(id, this.#origin),
        type: 'function',
        function: { name: fitName(name), arguments: fitArguments(args) },
        extra_content: state?.calls?.[index] ?? undefined,
      })),
    };
  }
}
