// Where to cut a history. A cut never parts calls from their results.
import type { Message } from '../../../base/messages/message.ts';

/** Messages from `from` on stay. When that is inside the current turn, so does the user's message at `request`. */
export type Cut = { from: number; request?: number };

export type Room = {
  /** The tokens that the kept messages may take before the next compaction is due, and at the very most. */
  usual: number;
  most: number;
  keepTurns: number;
};

export const isRequest = (message: Message): boolean => message.role === 'user' && !message.note;

/** `start` is the first message after an earlier summary. Returns nothing when nothing can go. */
export function findCut(
  messages: readonly Message[],
  sizes: readonly number[],
  start: number,
  { usual, most, keepTurns }: Room,
): Cut | undefined {
  const tails = [...sizes, 0];
  for (let at = sizes.length - 1; at >= 0; at--) tails[at] = (sizes[at] ?? 0) + (tails[at + 1] ?? 0);
  const fits = (from: number, tokens: number): boolean => from > start && (tails[from] ?? 0) <= tokens;
  const indexesOf = (test: (message: Message) => boolean, first: number): number[] =>
    messages.flatMap((message, index) => (index >= first && test(message) ? [index] : []));

  /** The notes before a user's message, such as its attachments, belong to its turn. */
  function withNotes(index: number): number {
    const before = messages[index - 1];
    return index > start && before?.role === 'user' && before.note ? withNotes(index - 1) : index;
  }

  const requests = indexesOf(isRequest, start);
  // The turn under way comes on top of the whole ones only where that leaves room to go on for a while.
  for (let turns = Math.min(keepTurns + 1, requests.length); turns > 0; turns--) {
    const from = withNotes(requests.at(-turns) ?? 0);
    if (fits(from, usual * (turns > keepTurns ? 0.4 : 0.8))) return { from };
  }

  const request = requests.at(-1);
  const turnStart = request === undefined ? start : withNotes(request);
  const asked = request === undefined ? 0 : (sizes[request] ?? 0);
  const answers = indexesOf((message) => message.role === 'assistant', turnStart);
  const later = answers.slice(1);
  const inTurn = later.find((from) => fits(from, usual / 2 - asked)) ?? later.at(-1);
  if (inTurn !== undefined && fits(inTurn, most - asked)) return { from: inTurn, request };
  if (fits(turnStart, most)) return { from: turnStart };
  if (turnStart === start && (tails[start] ?? 0) <= most) return undefined;
  return messages.length - start > (request === undefined ? 0 : 1) ? { from: messages.length, request } : undefined;
}
