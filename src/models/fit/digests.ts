import { digestText } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';

const known = new WeakMap<Message | ToolSpec, string>();

function digestOnce(item: Message | ToolSpec, parts: () => unknown): string {
  const digest = known.get(item) ?? digestText(JSON.stringify(parts()));
  known.set(item, digest);
  return digest;
}

/** Of all that a model is shown of a message. */
export const digestMessage = (message: Message): string =>
  digestOnce(message, () =>
    message.role === 'assistant'
      ? [message.content, message.calls?.map((call) => [call.id, call.name, call.arguments]), !!message.reasoning]
      : [
          message.role,
          message.content,
          message.files?.map((file) => file.data),
          'isError' in message && !!message.isError,
        ],
  );

/** Of all that comes before the conversation. */
export const digestFront = ({ instructions, tools, providerTools }: ModelRequest): string =>
  digestText(
    tools.map((tool) => digestOnce(tool, () => [tool.name, tool.description, tool.inputSchema])).join() +
      (providerTools ? JSON.stringify(providerTools) : '') +
      instructions,
  );
