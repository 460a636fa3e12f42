import { isRecord, parseJson } from '../../json.ts';
import type { AssistantMessage, Message } from '../../messages/message.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';
import { type Endpoint, originOf, type ReasoningState } from './endpoint.ts';

const END = Buffer.from(']}');

/** Builds Chat Completions bodies. Each message and tool is serialised once, so a step costs what it adds. */
export class RequestWriter {
  readonly #endpoint: Endpoint;
  /** Each with a comma before it. */
  readonly #messages = new WeakMap<Message, Buffer>();
  readonly #tools = new WeakMap<ToolSpec, string>();
  readonly #fronts = new WeakMap<ModelRequest['tools'], Omit<ModelRequest, 'messages'> & { bytes: Buffer }>();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  write(request: ModelRequest): Buffer {
    const parts = [this.#front(request)];
    for (const message of request.messages) {
      let bytes = this.#messages.get(message);
      if (!bytes) this.#messages.set(message, (bytes = Buffer.from(`,${JSON.stringify(this.#wireMessage(message))}`)));
      parts.push(parts.length === 1 && !request.instructions ? bytes.subarray(1) : bytes);
    }
    parts.push(END);
    return Buffer.concat(parts);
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
