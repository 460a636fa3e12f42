// Reading a run's events over any number of connections.
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { ProblemDetails } from '../app/server/problems.ts';
import type { LiveEvent, Run } from '../kernel/runtime/run.ts';
import type { SessionEvent } from '../kernel/runtime/talk/stream.ts';
import { ApiError, type Call, type Connection } from './connection.ts';

type Failure = { type: 'error' } & ProblemDetails;
type Sent = LiveEvent | Failure;

/** A server sends a heartbeat every 15 s, so one that is silent for this long is frozen or cut off. */
const LONGEST_SILENCE_MS = 45_000;
/** A connection that has lasted this long was no failure, even if its run had nothing to say. */
const SETTLED_MS = 10_000;

async function* messagesOf({ body }: Response): AsyncGenerator<EventSourceMessage> {
  // Safari cannot iterate a stream.
  const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
  const hangUp = (): void => void reader.cancel().catch(() => {});
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    for (;;) {
      const timer = setTimeout(hangUp, LONGEST_SILENCE_MS);
      const next = await reader.read().finally(() => clearTimeout(timer));
      if (next.done) return;
      parser.feed(next.value);
      yield* messages.splice(0);
    }
  } finally {
    hangUp();
  }
}

/** Ends with `run.finished`, and returns that run. */
export async function* readEvents(
  api: Connection,
  first: Call,
  callFor: (runId: string) => Call,
): AsyncGenerator<LiveEvent, Run> {
  const { signal } = first;
  // Sources and waits have no place of their own in a stream, and so come again after a reconnection.
  const seen = new Set<string>();
  let [call, lastId, failures] = [first, '', 0];
  for (;;) {
    const headers = { accept: 'text/event-stream', ...(lastId && { 'last-event-id': lastId }) };
    const response = await api.send({ ...call, headers, signal });
    const openedAtMs = Date.now();
    let cause: unknown = new Error('The stream of events ended before its run did.');
    try {
      for await (const { id = lastId, data } of messagesOf(response)) {
        const event = JSON.parse(data) as Sent;
        if (event.type === 'error') throw new ApiError(event);
        // A server that stops hands its runs back, and another takes them up.
        if (event.type === 'run.finished' && /^(queued|running)$/.test(event.run.status)) break;
        [lastId, failures] = [id, 0];
        if (event.type === 'run.started') call = callFor(event.runId);
        const key =
          event.type === 'wait.opened' ? event.wait.id : event.type === 'source' && JSON.stringify(event.source);
        if (key && seen.has(key)) continue;
        if (key) seen.add(key);
        yield event;
        if (event.type === 'run.finished') return event.run;
      }
    } catch (error) {
      if (error instanceof ApiError && error.status !== 503) throw error;
      cause = error;
    }
    if (Date.now() - openedAtMs > SETTLED_MS) failures = 0;
    await api.pause(++failures, cause, signal);
  }
}

/** If it follows, it goes on until the call's signal aborts, or the reader stops. */
export async function* readSession(api: Connection, call: Call, follow = true): AsyncGenerator<SessionEvent, void> {
  let [cursor, failures] = ['', 0];
  for (;;) {
    const headers = { accept: 'text/event-stream', ...(cursor && { 'last-event-id': cursor }) };
    const response = await api.send({ ...call, headers });
    const openedAtMs = Date.now();
    let cause: unknown = new Error("The stream of the session's events ended.");
    try {
      for await (const { data } of messagesOf(response)) {
        const event = JSON.parse(data) as SessionEvent | Failure;
        if (event.type === 'error') throw new ApiError(event);
        [cursor, failures] = [event.cursor, 0];
        yield event;
      }
      if (!follow) return;
    } catch (error) {
      if (error instanceof ApiError && error.status !== 503) throw error;
      cause = error;
    }
    if (call.signal?.aborted) return;
    if (Date.now() - openedAtMs > SETTLED_MS) failures = 0;
    await api.pause(++failures, cause, call.signal);
  }
}
