// What `beforeModelInvoke` made of a request, as a difference: the history is never stored again.
import { isDeepStrictEqual } from 'node:util';
import { digestValue } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import type { RequestChange, Splice } from '../runtime/events.ts';
import type { HookInput } from '../runtime/hooks.ts';

export type Subject = Omit<HookInput<'beforeModelInvoke'>, 'run'>;

/** In characters. A larger change leaves only its digest. */
const LARGEST_CHANGE = 32_768;

function spliceOf<T>(base: readonly T[], wanted: readonly T[]): Splice<T> {
  const most = Math.min(base.length, wanted.length);
  let [head, tail] = [0, 0];
  while (head < most && isDeepStrictEqual(base[head], wanted[head])) head++;
  while (head + tail < most && isDeepStrictEqual(base.at(-1 - tail), wanted.at(-1 - tail))) tail++;
  return { head, tail, between: wanted.slice(head, wanted.length - tail) };
}

const spliced = <T>(base: readonly T[], { head, tail, between }: Splice<T>): T[] => [
  ...base.slice(0, head),
  ...between,
  ...base.slice(base.length - tail),
];

/** A hook that rewrites every message differs little from what it sent the time before. */
function messagesChange(history: readonly Message[], sent: readonly Message[], previous?: readonly Message[]) {
  const [ofHistory, ofPrevious] = [spliceOf(history, sent), previous && spliceOf(previous, sent)];
  return ofPrevious && ofPrevious.between.length < ofHistory.between.length
    ? { ...ofPrevious, ofPrevious: true as const }
    : ofHistory;
}

/** `previous` is what the last change that was kept made of the messages. */
export function describeChange(
  given: Subject,
  sent: Subject,
  previous?: readonly Message[],
): RequestChange | undefined {
  const [instructions, messages, tools, settings] = (['instructions', 'messages', 'tools', 'settings'] as const).map(
    (part) => !isDeepStrictEqual(given[part], sent[part]),
  );
  if (!instructions && !messages && !tools && !settings) return undefined;
  const parts = {
    ...(instructions && { instructions: spliceOf(given.instructions.split('\n'), sent.instructions.split('\n')) }),
    ...(messages && { messages: messagesChange(given.messages, sent.messages, previous) }),
    ...(tools && { tools: [...sent.tools] }),
    ...(settings && { settings: sent.settings }),
  };
  const digest = digestValue({ ...parts, messages: messages && sent.messages });
  const json = JSON.stringify(parts);
  return json.length > LARGEST_CHANGE ? { digest } : { digest, parts: JSON.parse(json) };
}

export function applyChange(given: Subject, { parts }: RequestChange, previous: readonly Message[] = []): Subject {
  const { instructions, messages, tools = given.tools, settings = given.settings } = parts ?? {};
  return {
    instructions: instructions ? spliced(given.instructions.split('\n'), instructions).join('\n') : given.instructions,
    messages: messages ? spliced(messages.ofPrevious ? previous : given.messages, messages) : given.messages,
    tools,
    settings,
  };
}
