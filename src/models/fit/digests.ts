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

type Front = Pick<ModelRequest, 'instructions' | 'providerTools'> & { digest: string };

const fronts = new WeakMap<readonly ToolSpec[], Front>();

/** Of all that comes before the conversation. */
export function digestFront({ instructions, tools, providerTools }: ModelRequest): string {
  const last = fronts.get(tools);
  if (last?.instructions === instructions && last.providerTools === providerTools) return last.digest;
  const digest = digestText(
    tools.map((tool) => digestOnce(tool, () => [tool.name, tool.description, tool.inputSchema])).join() +
      (providerTools ? JSON.stringify(providerTools) : '') +
      instructions,
  );
  fronts.set(tools, { instructions, providerTools, digest });
  return digest;
}
