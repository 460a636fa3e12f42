import { LongreinError } from '../errors.ts';

/** `id` is Longrein's own and unique in its session; `arguments` is the text that the model wrote. */
export type ToolCall = { id: string; name: string; arguments: string };

/** A call that the provider ran itself. `id` is the provider's. Its result is outside text. */
export type ProviderCall = { id: string; name: string; arguments?: string; result?: unknown; isError?: boolean };

/** What a provider needs back with a turn. It is opaque, and is sent only to its `origin`. */
export type Reasoning = {
  origin: string;
  state: unknown;
  /** A digest of all that came before it, for a provider that binds the state to that. */
  prefix?: string;
};

/** An image or a document. `data` is base64. */
export type FilePart = { mediaType: string; data: string; name?: string };

export type UserMessage = {
  role: 'user';
  content: string;
  files?: FilePart[];
  /** The task's attachments, which are stored once as artifacts. Images and PDFs become `files` in each request. */
  attachments?: { id: string; name: string; mediaType: string; bytes: number }[];
  /** Set when Longrein wrote it for the model, and not the user. */
  note?: true;
};
export type AssistantMessage = {
  role: 'assistant';
  content: string;
  calls?: ToolCall[];
  providerCalls?: ProviderCall[];
  reasoning?: Reasoning;
  /** The id of the member of staff who wrote it in the agent's place. */
  by?: string;
};
export type ToolMessage = {
  role: 'tool';
  callId: string;
  name: string;
  content: string;
  files?: FilePart[];
  isError?: true;
};

/** The one message format. A message is never changed once made: adapters keep its wire form. */
export type Message = UserMessage | AssistantMessage | ToolMessage;

/** Says what is wrong unless every call is followed at once by exactly one result. */
export function findPairingFault(messages: readonly Message[]): string | undefined {
  let open: ToolCall[] = [];
  for (const [index, message] of messages.entries()) {
    const due = open.shift();
    if (message.role === 'tool') {
      if (due?.id !== message.callId) return `message ${index} is a result that follows no call`;
    } else if (due) {
      return `the call of "${due.name}" before message ${index} has no result`;
    } else {
      open = message.role === 'assistant' ? [...(message.calls ?? [])] : [];
    }
  }
  return open[0] && `the last call of "${open[0].name}" has no result`;
}

export function requirePaired(messages: readonly Message[], hook: string): void {
  const fault = findPairingFault(messages);
  if (!fault) return;
  const hint = 'Keep or drop an answer together with the results of its calls.';
  throw new LongreinError('invalid_hook_result', `${hook} returned messages in which ${fault}.`, hint);
}

export const isSameHistory = (a: readonly Message[], b: readonly Message[]): boolean =>
  a.length === b.length && a.every((message, index) => message === b[index]);
