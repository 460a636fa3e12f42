// A whole conversation as one stream. It is read from the journal, so it is the same on every node.
import { sleep } from '../../../base/clock.ts';
import { LongreinError } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import type { JournalEvent } from '../events.ts';
import type { RunStatus, WaitKind } from '../run.ts';
import type { Services } from '../scope.ts';
import { allWaits, type SessionState } from '../state.ts';
import { isoTime } from '../views.ts';
import type { Said, Staff } from './events.ts';
import { isMessage } from './hold.ts';
import { shownOf } from './shown-waits.ts';
import { startsOfTurns } from './turns.ts';

type Happening =
  /** What the user wrote, and the ids of the files that came with it. */
  | { type: 'message'; runId: string; text: string; attachments?: string[] }
  | ({ type: 'reply' } & Said)
  /** What was said in a history that `sessions.import` brought. */
  | { type: 'imported'; from: 'user' | 'agent'; text: string }
  | { type: 'run.started'; runId: string }
  | { type: 'run.ended'; runId: string; status: RunStatus }
  | { type: 'wait.opened'; runId: string; waitId: string; kind: WaitKind; notice: string }
  | { type: 'wait.closed'; runId: string; waitId: string }
  /** Without `by`, a person has been asked for. */
  | { type: 'held'; by?: Staff }
  | { type: 'released' };

/** To go on after an event, pass its `cursor` as `after`. */
export type SessionEvent = Happening & { cursor: string; at: string };

export type Following = {
  after?: string;
  /** Without `after`, the stream starts at the user's message that is this far from the end. */
  last?: number;
  /** The stream ends before this cursor. With `last`, that is a page of older history. */
  before?: string;
  /** With `false`, the stream ends once it has caught up. */
  follow?: boolean;
  signal?: AbortSignal;
};

const FIRST_POLL_MS = 25;
const SLOWEST_POLL_MS = 500;

function happeningOf({ run }: SessionState, event: JournalEvent): Happening | Happening[] | undefined {
  switch (event.type) {
    case 'messages.imported':
      return event.messages
        .filter((message) => message.role !== 'tool' && !('note' in message) && message.content !== '')
        .map(({ role, content }) => ({ type: 'imported', from: role === 'user' ? 'user' : 'agent', text: content }));
    case 'task.accepted': {
      const { task } = event;
      if (!isMessage(task)) return undefined;
      const attachments = (task as { attachments?: { id: string }[] }).attachments?.map(({ id }) => id);
      return { type: 'message', runId: task.runId, text: toText(task.input), ...(attachments && { attachments }) };
    }
    case 'run.started':
      return { type: 'run.started', runId: event.runId };
    case 'run.ended':
      return run?.task.runId === event.runId
        ? { type: 'run.ended', runId: event.runId, status: run.status }
        : undefined;
    case 'session.held':
      return { type: 'held', by: event.by };
    case 'session.released':
      return { type: 'released' };
    default:
      return undefined;
  }
}

/** Brings `open`, which has the run of each wait that the stream has shown, up to date. A child's show on its parent. */
function waitChanges(state: SessionState, open: Map<string, string>): Happening[] {
  const now = allWaits(state).flatMap((wait) => shownOf(wait).map((shown) => ({ ...shown, runId: wait.runId })));
  const changes: Happening[] = [];
  for (const [waitId, runId] of open) {
    if (now.some(({ id }) => id === waitId)) continue;
    open.delete(waitId);
    changes.push({ type: 'wait.closed', runId, waitId });
  }
  for (const { id: waitId, runId, kind, notice } of now) {
    if (!open.has(waitId)) changes.push({ type: 'wait.opened', runId, waitId, kind, notice });
    open.set(waitId, runId);
  }
  return changes;
}

const WAIT_EVENTS = new Set<JournalEvent['type']>(['wait.opened', 'wait.closed', 'child.waited', 'run.ended']);

type Place = [seq: number, place: number];

const precedes = (a: Place, b: Place): boolean => a[0] < b[0] || (a[0] === b[0] && a[1] < b[1]);

export function parseCursor(cursor = '0.0'): Place {
  const [, seq, place] = /^(\d{1,15})\.(\d{1,9})$/.exec(cursor) ?? [];
  if (seq) return [Number(seq), Number(place)];
  throw new LongreinError('invalid_cursor', 'That is not the cursor of an event.', 'Pass it as it came, or none.');
}

export async function* sessionEvents(
  { journal, folder, clock, closing }: Services,
  sessionId: string,
  { after, last, before, follow = true, signal }: Following,
): AsyncGenerator<SessionEvent> {
  const [from, until] = [parseCursor(after), before === undefined ? undefined : parseCursor(before)];
  if (last !== undefined && !(Number.isInteger(last) && last > 0))
    throw new LongreinError('invalid_options', '`last` is not a whole number above 0.', 'Pass a number of messages.');
  let kept = after === undefined ? last : undefined;
  const stop = AbortSignal.any([closing, signal ?? []].flat());
  const state = folder.initial();
  const found: SessionEvent[] = [];
  const open = new Map<string, string>();
  let readSeq = 0;
  function take(events: JournalEvent[], seq: number): void {
    let place = 0;
    for (const event of events) {
      folder.fold(state, event);
      const replies = state.talk.said.map((said) => ({ type: 'reply', ...said }) as const);
      const waits = WAIT_EVENTS.has(event.type) ? waitChanges(state, open) : [];
      for (const happening of [...replies, ...waits, happeningOf(state, event) ?? []].flat()) {
        place++;
        if (precedes(from, [seq, place]) && (!until || precedes([seq, place], until)))
          found.push({ ...happening, cursor: `${seq}.${place}`, at: isoTime(event.atMs) });
      }
    }
    readSeq = seq;
  }
  for (let pauseMs = FIRST_POLL_MS; !stop.aborted; pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS)) {
    const row = await journal.store.readSession(sessionId);
    if (row && row.seq > readSeq) {
      await journal.read(row, readSeq, take);
      pauseMs = FIRST_POLL_MS;
    }
    if (kept) found.splice(0, startsOfTurns(found).at(-kept) ?? 0);
    kept = undefined;
    yield* found.splice(0);
    if (!follow || until) return;
    await sleep(clock, pauseMs, stop);
  }
}
