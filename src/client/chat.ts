// A conversation as a chat shows it, kept up to date from the session's stream and the streams of its runs.
import type { LiveEvent, Run, Wait } from '../kernel/runtime/run.ts';
import type { Following, SessionEvent } from '../kernel/runtime/talk/stream.ts';
import { type ChatItem, itemsOf, type RunView } from './chat-items.ts';
import { ApiError } from './connection.ts';
import { readHistory } from './history.ts';
import type { Methods } from './methods.ts';

type Client = Pick<Methods, 'waits'> & {
  runs: { events(id: string, options: { signal: AbortSignal }): AsyncIterable<LiveEvent> };
  sessions: { events(session: string, options: Following): AsyncIterable<SessionEvent> };
};

export type ChatState = {
  /** Oldest first. */
  items: ChatItem[];
  hasOlder: boolean;
  /** The run that is under way. */
  answering?: string;
  status: 'loading' | 'live' | 'reconnecting';
  /** Why the server refuses to show the conversation. */
  error?: ApiError;
};

/** `subscribe` and `state` fit React's `useSyncExternalStore`. It is connected while it has a subscriber. */
export type Chat = {
  subscribe: (changed: () => void) => () => void;
  state: () => ChatState;
  showOlder: () => void;
};

const RETRY_MS = 1000;

function advance({ parts, text }: RunView, event: LiveEvent): RunView {
  if (event.type === 'text.delta') return { parts, text: text + event.text };
  if (event.type === 'text.reset') return { parts, text: '' };
  if (event.type === 'run.finished') return { parts, text, run: event.run as Run };
  if (event.type === 'tool.started') return { parts: [...parts, { tool: event.tool, callId: event.callId }], text };
  return event.type === 'step.finished' && text ? { parts: [...parts, { text }], text: '' } : { parts, text };
}

const lengthOf = ({ parts, text }: RunView): number =>
  parts.reduce((sum, part) => sum + ('text' in part ? part.text.length : 1), text.length);

export function followChat(client: Client, session: string): Chat {
  let events: SessionEvent[] = [];
  const [runs, waits] = [new Map<string, RunView>(), new Map<string, Wait>()];
  /** For each run and wait, the reading under way, and the cursor of the event that set it off. */
  const readings = new Map<string, { cursor: string; stop: AbortController }>();
  const listeners = new Set<() => void>();
  let state: ChatState = { items: [], hasOlder: false, status: 'loading' };
  let connection: AbortController;
  let isReadingOlder = false;
  const read = (options: Following) => client.sessions.events(session, options);

  function show(changes: Partial<ChatState> = {}): void {
    state = { ...state, ...itemsOf(events, runs, waits), ...changes };
    for (const changed of listeners) changed();
  }

  /** Tries until the server is back. Only a refusal ends it. */
  async function keepTrying(signal: AbortSignal, work: () => Promise<void>, onBreak?: (refusal?: ApiError) => void) {
    while (!signal.aborted) {
      try {
        return await work();
      } catch (error) {
        const isRefusal =
          error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;
        if (!signal.aborted) onBreak?.(isRefusal ? error : undefined);
        if (isRefusal) return;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  async function readRun(id: string, signal: AbortSignal): Promise<void> {
    let view: RunView = { parts: [], text: '' };
    let hasCaughtUp = false;
    for await (const event of client.runs.events(id, { signal })) {
      if (signal.aborted) return;
      view = advance(view, event);
      // A second reading starts at the run's beginning, and must not take back what is on screen meanwhile.
      hasCaughtUp ||= view.run !== undefined || lengthOf(view) >= lengthOf(runs.get(id) ?? view);
      if (!hasCaughtUp) continue;
      runs.set(id, view);
      show();
    }
  }

  async function readWait(id: string, signal: AbortSignal): Promise<void> {
    const wait = (await client.waits.get(id, { signal })) as Wait;
    if (signal.aborted) return;
    waits.set(id, wait);
    show();
  }

  /** Reads each run and wait in sight again if the session has told of it since. */
  function readDetails(): void {
    const latest = new Map<string, { cursor: string; read: typeof readRun }>();
    const open = new Set<string>();
    for (const event of events) {
      const { cursor, type } = event;
      if (type === 'wait.opened') open.add(event.waitId);
      if (type === 'wait.closed') open.delete(event.waitId);
      // A wait gets a new version when the user writes, and a decision must name that.
      for (const id of open) latest.set(id, { cursor, read: readWait });
      if (type === 'run.started' || type === 'run.ended' || type === 'wait.closed')
        latest.set(event.runId, { cursor, read: readRun });
      if (type === 'wait.closed') latest.set(event.waitId, { cursor, read: readWait });
    }
    for (const [id, { cursor, read: readOne }] of latest) {
      if (readings.get(id)?.cursor === cursor) continue;
      readings.get(id)?.stop.abort();
      const stop = new AbortController();
      readings.set(id, { cursor, stop });
      void keepTrying(stop.signal, () => readOne(id, stop.signal));
    }
  }

  async function readOlder(signal: AbortSignal): Promise<void> {
    const page = await readHistory(read, { before: events[0]?.cursor, signal });
    if (signal.aborted) return;
    events = [...page.events, ...events];
    readDetails();
    show({ hasOlder: page.hasOlder, status: 'live' });
  }

  function showOlder(): void {
    if (isReadingOlder || !state.hasOlder) return;
    isReadingOlder = true;
    const { signal } = connection;
    void keepTrying(signal, () => readOlder(signal)).finally(() => (isReadingOlder = false));
  }

  async function follow(signal: AbortSignal): Promise<void> {
    const stream = (isOpen: boolean) => read({ after: events.at(-1)?.cursor, follow: isOpen, signal });
    if (events.length === 0) await readOlder(signal);
    else {
      for await (const event of stream(false)) if (!signal.aborted) events.push(event);
      if (signal.aborted) return;
      readDetails();
      show({ status: 'live' });
    }
    for await (const event of stream(true)) {
      if (signal.aborted) return;
      events.push(event);
      readDetails();
      show();
    }
  }

  function subscribe(changed: () => void): () => void {
    if (listeners.add(changed).size === 1) {
      const { signal } = (connection = new AbortController());
      void keepTrying(
        signal,
        () => follow(signal),
        (error) => show({ status: 'reconnecting', error }),
      );
    }
    return () => {
      listeners.delete(changed);
      if (listeners.size > 0) return;
      connection.abort();
      for (const { stop } of readings.values()) stop.abort();
      readings.clear();
    };
  }

  return { subscribe, state: () => state, showOlder };
}
