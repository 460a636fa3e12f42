import type { AssistantMessage, FilePart, Message } from '../../base/messages/message.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fitArguments, fitCallId, fitName } from '../fit/calls.ts';
import { fitSchema, isStrict } from '../fit/schemas.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';
import { Bodies } from '../wire/body.ts';
import type { ReasoningState } from './answer.ts';
import { optionFields, settingFields } from './dialects.ts';

function wireFile({ mediaType, data, name }: FilePart): object {
  const url = `data:${mediaType};base64,${data}`;
  if (mediaType.startsWith('image/')) return { type: 'image_url', image_url: { url } };
  return { type: 'file', file: { filename: name ?? 'document.pdf', file_data: url } };
}

/** Builds Chat Completions bodies. */
export class RequestWriter {
  readonly #endpoint: Endpoint;
  readonly #origin: string;
  readonly #bodies = new Bodies();
  readonly #tools = new WeakMap<ToolSpec, string>();
  readonly #fronts = new WeakMap<ModelRequest['tools'], Omit<ModelRequest, 'messages'> & { bytes: Buffer }>();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#origin = originOf(endpoint);
  }

  write(request: ModelRequest): Buffer | undefined {
    const writeMessage = (message: Message, previous: Message | undefined): string =>
      (previous || request.instructions ? ',' : '') + JSON.stringify(this.#wireMessage(message));
    return this.#bodies.write(this.#front(request), request.messages, writeMessage, ']}');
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
