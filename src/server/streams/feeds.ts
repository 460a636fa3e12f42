// Starting runs so that they outlive their request, and finding their events again.
import { sleep } from '../../clock.ts';
import { isAtRest, type LiveEvent, type Run, type Task } from '../../runtime/run.ts';
import type { Services } from '../../runtime/services.ts';
import type { User } from '../../security/identity.ts';
import type { Admission } from '../admission.ts';
import type { SignedIn } from '../route.ts';
import { Feed } from './feed.ts';
import { closingEvents, storedEvents } from './stored.ts';

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 500;
/** A task that is queued has no first event for a while. */
const REFUSAL_MS = 500;

export type Events = AsyncIterable<LiveEvent>;

/** A feed shows its owner whole what they typed, so nobody else may read it. */
const keyOf = ({ tenant, id }: User, runId: string): string => JSON.stringify([tenant, id, runId]);

async function unlessRefused(begun: Promise<unknown>): Promise<void> {
  const patience = Promise.withResolvers<void>();
  const timer = setTimeout(patience.resolve, REFUSAL_MS);
  await Promise.race([begun, patience.promise]).finally(() => clearTimeout(timer));
}

export class Feeds {
  readonly #services: Services;
  readonly #admission: Admission;
  readonly #underWay = new Map<string, { feed: Feed; session: string }>();

  constructor(services: Services, admission: Admission) {
    this.#services = services;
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
    const begun = this.#admission
      .during(() => source.next())
      .then(({ value: first }) => {
        if (first?.type !== 'run.started' || this.#underWay.has(key)) {
          // The idempotency key has joined an earlier run, whose start this stream has missed.
          void source.return();
          return undefined;
        }
        const feed = new Feed();
        feed.push(first);
        void this.#fill(key, feed, first.session, async () => {
          for await (const event of source) feed.push(event);
        });
        return feed;
      });
    await unlessRefused(begun);
    const follow = () => this.follow(caller, runId, signal);
    async function* events(): Events {
      yield* (await begun)?.read() ?? (await follow());
    }
    return { runId, events: events() };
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
    void this.#fill(keyOf(user, run.id), feed, run.session, async () => {
      const after = await outcome;
      for (const event of closingEvents(after, sawText || after.text === run.text)) feed.push(event);
    });
    await unlessRefused(Promise.race([outcome, heard.promise]));
    return feed.read(from);
  }

  async #fill(key: string, feed: Feed, session: string, work: () => Promise<void>): Promise<void> {
    const isFirst = !this.#underWay.has(key);
    if (isFirst) this.#underWay.set(key, { feed, session });
    try {
      await this.#admission.during(work);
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
    this.#admission.checkRoom();
    return this.#admission.whileRead(this.#poll(caller, run, signal));
  }

  async *#poll({ harness, user }: SignedIn, first: Run, signal: AbortSignal): Events {
    const { clock, closing, records, journal } = this.#services;
    const sessionId = (await records.findRun(first.id))?.session ?? '';
    let [run, sent, pauseMs] = [first, 0, FIRST_POLL_MS];
    let seenSeq: number | undefined;
    for (;;) {
      // One small row tells whether the journal is worth reading again.
      const seq = (await journal.store.readSession(sessionId))?.seq;
      if (seq !== seenSeq || seq === undefined) {
        if (seenSeq !== undefined || !isAtRest(run.status)) run = await harness.runs.get(run.id);
        const events = await storedEvents(harness, run);
        yield* events.slice(sent);
        if (isAtRest(run.status))
          return yield* closingEvents(
            run,
            events.some(({ type }) => type === 'text.delta'),
          );
        [sent, seenSeq, pauseMs] = [events.length, seq, FIRST_POLL_MS];
      }
      await sleep(clock, pauseMs, signal);
      pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS);
      if (signal.aborted) return;
      // The client goes on at another node.
      if (closing.aborted) return yield { type: 'run.finished', run };
      // A task that was queued has started here.
      const here = sent === 0 && this.#underWay.get(keyOf(user, run.id));
      if (here) return yield* here.feed.read();
    }
  }
}
