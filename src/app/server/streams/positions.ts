// Event ids. They name a place in a run's events, which is the same on every node and however text was cut up.
import { crc32 } from 'node:zlib';
import { hasEnded, isLastEvent, type LiveEvent } from '../../../kernel/runtime/run.ts';

export type Events = AsyncIterable<LiveEvent>;

/** `marks` counts the journaled events. `chars` and `sum` stand for the text since the last of them. */
export type Position = { marks: number; chars: number; sum: number; isEnd?: boolean };

const MARKS = new Set<LiveEvent['type']>(['run.started', 'step.finished', 'tool.started', 'tool.finished']);
const START: Position = { marks: 0, chars: 0, sum: 0 };

export function parsePosition(id: string): Position | undefined {
  const [, marks, chars, sum = '', end] = /^(\d{1,9})\.(\d{1,9})\.([0-9a-f]{1,8})(\.end)?$/.exec(id) ?? [];
  if (marks === undefined) return undefined;
  return { marks: Number(marks), chars: Number(chars), sum: Number.parseInt(sum, 16), isEnd: end !== undefined };
}

const idOf = ({ marks, chars, sum, isEnd }: Position): string =>
  `${marks}.${chars}.${sum.toString(16)}${isEnd ? '.end' : ''}`;

// As UTF-16, since a delta may end in half of a pair.
const sumOf = (text: string, sum = 0): number => crc32(Buffer.from(text, 'utf16le'), sum);

function advance(at: Position, event: LiveEvent): Position {
  if (event.type === 'text.delta')
    return { marks: at.marks, chars: at.chars + event.text.length, sum: sumOf(event.text, at.sum) };
  if (event.type === 'text.reset') return { ...START, marks: at.marks };
  if (event.type === 'run.finished') return { ...at, isEnd: hasEnded(event.run.status) };
  return MARKS.has(event.type) ? { ...START, marks: at.marks + 1 } : at;
}

export const positionAfter = (events: readonly LiveEvent[]): Position => events.reduce(advance, START);

/** Leaves out what the client has. Text that is no longer the answer's start, as after a crash, is reset. */
export async function* skipTo(events: Events, from: Position): Events {
  let [marks, text, isThere] = [0, '', from.marks === 0 && from.chars === 0];
  for await (const event of events) {
    if (isThere) {
      yield event;
      continue;
    }
    const isLast = isLastEvent(event);
    if (marks < from.marks && !isLast) {
      if (MARKS.has(event.type)) marks++;
      isThere = marks === from.marks && from.chars === 0;
      continue;
    }
    const isAnswerOver = isLast || MARKS.has(event.type);
    if (event.type === 'text.reset') text = '';
    if (event.type === 'text.delta') text += event.text;
    if (text.length < from.chars && !isAnswerOver) continue;
    isThere = true;
    const isSame = text.length >= from.chars && sumOf(text.slice(0, from.chars)) === from.sum;
    const rest = isSame ? text.slice(from.chars) : text;
    if (!isSame) yield { type: 'text.reset' };
    if (rest) yield { type: 'text.delta', text: rest };
    if (isAnswerOver) yield event;
  }
}

export async function* numbered(events: Events, from?: Position): AsyncGenerator<{ id: string; event: LiveEvent }> {
  let at = from ?? START;
  for await (const event of from ? skipTo(events, from) : events) {
    at = advance(at, event);
    yield { id: idOf(at), event };
  }
}
