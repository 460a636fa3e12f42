// Reading a run's events over any number of connections.
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { LiveEvent, Run } from '../runtime/run.ts';
import type { ProblemDetails } from '../server/problems.ts';
import { ApiError, type Call, type Connection } from './connection.ts';

type Sent = LiveEvent | ({ type: 'error' } & ProblemDetails);

async function* messagesOf({ body }: Response): AsyncGenerator<{ id?: string; data: string }> {
  // Safari cannot iterate a stream.
  const reader = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Ends with `run.finished`, and returns that run. */
export async function* readEvents(
  api: Connection,
  first: Call,
  callFor: (runId: string) => Call,
): AsyncGenerator<LiveEvent, Run> {
  const { signal } = first;
  const waits = new Set<string>();
  let [call, lastId, failures] = [first, '', 0];
  for (;;) {
    const headers = { accept: 'text/event-stream', ...(lastId && { 'last-event-id': lastId }) };
    const response = await api.send({ ...call, headers, signal });
    let cause: unknown = new Error('The stream of events ended before its run did.');
    try {
      for await (const { id = lastId, data } of messagesOf(response)) {
        const event = JSON.parse(data) as Sent;
        if (event.type === 'error') throw new ApiError(event);
        // A server that stops hands its runs back, and another takes them up.
        if (event.type === 'run.finished' && /^(queued|running)$/.test(event.run.status)) break;
        [lastId, failures] = [id, 0];
        if (event.type === 'run.started') call = callFor(event.runId);
        if (event.type === 'wait.opened' && waits.has(event.wait.id)) continue;
        if (event.type === 'wait.opened') waits.add(event.wait.id);
        yield event;
        if (event.type === 'run.finished') return event.run;
      }
    } catch (error) {
      if (error instanceof ApiError && error.status !== 503) throw error;
      cause = error;
    }
    await api.pause(++failures, cause, signal);
  }
}
