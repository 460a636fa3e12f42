// Following a run through its journal, wherever it is driven.
import { sleep } from '../../../base/clock.ts';
import { isAtRest, type Run } from '../../../kernel/runtime/run.ts';
import type { ServerHost, SignedIn } from '../host.ts';
import type { Events } from './positions.ts';
import { closingEvents, storedEvents } from './stored.ts';
import { UnfinishedAnswer } from './unfinished.ts';

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 500;

/** `startedHere` gives the events of a task that was queued, once this server streams it. */
export async function* polledEvents(
  host: ServerHost,
  { harness, user }: SignedIn,
  first: Run,
  signal: AbortSignal,
  startedHere: () => Events | undefined,
  follow: (runId: string) => Promise<Events>,
): Events {
  const { liveText, runtime } = host;
  const { clock, closing, records, journal } = runtime.services;
  const { session: sessionId = '', owner } = (await records.findRun(first.id)) ?? {};
  // Text in progress shows its user whole what they typed.
  const answer =
    liveText && owner === runtime.addresses.owner(user) ? new UnfinishedAnswer(liveText, clock, first.id) : undefined;
  let [run, sent, pauseMs] = [first, 0, FIRST_POLL_MS];
  let seenSeq: number | undefined;
  for (;;) {
    // One small row tells whether the journal is worth reading again.
    const row = await journal.store.readSession(sessionId);
    const here = sent === 0 && startedHere();
    if (here) return yield* here;
    if (!row || row.seq !== seenSeq) {
      if (seenSeq !== undefined || !isAtRest(run.status)) run = await harness.runs.get(run.id);
      if (run.joinedRunId) return yield* await follow(run.joinedRunId);
      const events = await storedEvents(harness, run);
      yield* answer?.without(events.slice(sent)) ?? events.slice(sent);
      if (isAtRest(run.status)) {
        yield* answer?.takeBack() ?? [];
        return yield* closingEvents(
          run,
          events.some(({ type }) => type === 'text.delta'),
        );
      }
      [sent, seenSeq, pauseMs] = [events.length, row?.seq, FIRST_POLL_MS];
    }
    if (answer && row?.holder && run.status === 'running') yield* answer.listen(row, pauseMs);
    else await sleep(clock, pauseMs, signal);
    pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS);
    if (signal.aborted) return;
    // The client goes on at another node.
    if (closing.aborted) return yield { type: 'run.finished', run };
  }
}
