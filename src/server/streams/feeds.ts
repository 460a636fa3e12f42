// Starting runs so that they outlive their request, and finding their events again.
import { sleep } from '../../clock.ts';
import type { Host } from '../../features/feature.ts';
import { isAtRest, type LiveEvent, type Run, type Task } from '../../runtime/run.ts';
import type { User } from '../../security/identity.ts';
import type { Admission } from '../admission.ts';
import type { SignedIn } from '../route.ts';
import { Feed } from './feed.ts';
import { closingEvents, storedEvents } from './stored.ts';
import { UnfinishedAnswer } from './unfinished.ts';

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 500;
/** A task that is queued has no first event for a while. */
const REFUSAL_MS = 500;

export type Events = AsyncIterable<LiveEvent>;

/** A feed shows its owner whole what they typed, so nobody else may read it. */
const keyOf = ({ tenant, id }: User, runId: string): string => JSON.stringify([tenant, id, runId]);

/** Whether it has begun by then. */
function unlessRefused(begun: Promise<unknown>): Promise<boolean> {
  const patience = Promise.withResolvers<boolean>();
  const timer = setTimeout(patience.resolve, REFUSAL_MS, false);
  return Promise.race([begun.then(() => true), patience.promise]).finally(() => clearTimeout(timer));
}

export class Feeds {
  readonly #host: Host;
  readonly #admission: Admission;
  readonly #underWay = new Map<string, { feed: Feed; session: string }>();

  constructor(host: Host, admission: Admission) {
    this.#host = host;
    this.#admission = admission;
  }

  /** Throws if the task is refused, so that this can still be told by a status. `signal` ends only the reading. */
  async start(caller: SignedIn, task: Task, signal: AbortSignal): Promise<{ runId: string; events: Events }> {
    const stream = caller.harness.stream(task);
    const { runId } = stream;
    const key = keyOf(caller.user, runId);
    const source = stream[Symbol.asyncIterator]();
    const earlier = this.#underWay.get(key)?.feed;
    if (earlier) {
      void source.next().then(
        () => source.return(),
        () => {},
      );
      return { runId, events: earlier.read() };
    }
    const begun = source.next().then(({ value: first }) => {
      if (first?.type !== 'run.started' || this.#underWay.has(key)) {
        // The idempotency key has joined an earlier run, whose start this stream has missed.
        void source.return();
        return undefined;
      }
      const feed = new Feed();
      feed.push(first);
      void this.#fill(caller.user, { id: runId, session: first.session }, feed, async () => {
        for await (const event of source) feed.push(event);
      });
      return feed;
    });
    const hasBegun = await unlessRefused(begun);
    // Until now, the request has held its place.
    if (!hasBegun) this.#admission.during(caller.user, () => begun).catch(() => {});
    return { runId, events: this.#onceBegun(caller, runId, begun, hasBegun, signal) };
  }

  /** A run that another node drives sends nothing here until it is over, so the journal is read meanwhile. */
  async *#onceBegun(
    caller: SignedIn,
    runId: string,
    begun: Promise<Feed | undefined>,
    hasBegun: boolean,
    signal: AbortSignal,
  ): Events {
    while (!hasBegun && !(await this.#host.runtime.records.findRun(runId))) hasBegun = await unlessRefused(begun);
    if (hasBegun) return yield* (await begun)?.read() ?? (await this.follow(caller, runId, signal));
    yield* this.#poll(caller, await caller.harness.runs.get(runId), signal);
  }

  /** The events with which a waiting run goes on. Whoever follows the run gets the `earlier` ones too. */
  async proceed(
    { user }: SignedIn,
    run: Run,
    earlier: readonly LiveEvent[],
    goOn: (onEvent: (event: LiveEvent) => void) => Promise<Run>,
  ): Promise<Events> {
    const [feed, heard] = [new Feed(), Promise.withResolvers<void>()];
    for (const event of earlier) feed.push(event);
    const from = feed.length;
    let sawText = false;
    const outcome = goOn((event) => {
      sawText ||= event.type === 'text.delta';
      feed.push(event);
      heard.resolve();
    });
    void this.#fill(user, run, feed, async () => {
      const after = await outcome;
      for (const event of closingEvents(after, sawText || after.text === run.text)) feed.push(event);
    });
    await unlessRefused(Promise.race([outcome, heard.promise]));
    return feed.read(from);
  }

  async #fill(user: User, { id, session }: Pick<Run, 'id' | 'session'>, feed: Feed, work: () => Promise<void>) {
    const key = keyOf(user, id);
    const isFirst = !this.#underWay.has(key);
    if (isFirst) this.#underWay.set(key, { feed, session });
    try {
      await this.#admission.during(user, work);
      feed.end();
    } catch (error) {
      feed.end({ error });
    }
    if (isFirst) this.#underWay.delete(key);
  }

  /** All of a run's events, until it ends or waits. */
  async follow(caller: SignedIn, runId: string, signal: AbortSignal): Promise<Events> {
    const here = this.#underWay.get(keyOf(caller.user, runId));
    if (here && here.session === (caller.session ?? here.session)) return here.feed.read();
    const run = await caller.harness.runs.get(runId);
    if (isAtRest(run.status)) return this.#poll(caller, run, signal);
    this.#admission.checkRoom(caller.user);
    return this.#admission.whileRead(caller.user, this.#poll(caller, run, signal));
  }

  async *#poll({ harness, user }: SignedIn, first: Run, signal: AbortSignal): Events {
    const { liveText, runtime } = this.#host;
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
      // A task that was queued has started here.
      const here = sent === 0 && this.#underWay.get(keyOf(user, run.id));
      if (here) return yield* here.feed.read();
      if (!row || row.seq !== seenSeq) {
        if (seenSeq !== undefined || !isAtRest(run.status)) run = await harness.runs.get(run.id);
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
}
