// Starting runs so that they outlive their request, and finding their events again.
import type { User } from '../../../base/identity.ts';
import {
  isAtRest,
  isLastEvent,
  type LiveEvent,
  type Run,
  type RunStatus,
  type Task,
} from '../../../kernel/runtime/run.ts';
import type { Admission } from '../admission.ts';
import { seesAllResults } from '../auth/shown.ts';
import type { ServerHost, SignedIn } from '../host.ts';
import { Feed } from './feed.ts';
import { polledEvents } from './polled.ts';
import { skipTo, type Events } from './positions.ts';
import { closingEvents } from './stored.ts';

const LOOK_FOR_MOVED_MS = 1000;
/** A task that is queued has no first event for a while. */
const REFUSAL_MS = 500;

/** Whether it has begun by then. */
function unlessRefused(begun: Promise<unknown>): Promise<boolean> {
  const patience = Promise.withResolvers<boolean>();
  const timer = setTimeout(patience.resolve, REFUSAL_MS, false);
  return Promise.race([begun.then(() => true), patience.promise]).finally(() => clearTimeout(timer));
}

export class Feeds {
  readonly #host: ServerHost;
  readonly #admission: Admission;
  readonly #underWay = new Map<string, { feed: Feed; user: User; session: string; sessionId: string }>();
  #looking: NodeJS.Timeout | undefined;

  constructor(host: ServerHost, admission: Admission) {
    this.#host = host;
    this.#admission = admission;
    host.runtime.services.watchers.onHandedBack = (runId) => this.#leave(runId);
  }

  /** Throws if the task is refused, so that this can still be told by a status. `signal` ends only the reading. */
  async start(caller: SignedIn, task: Task, signal: AbortSignal): Promise<{ runId: string; events: Events }> {
    const stream = caller.harness.stream(task);
    const { runId } = stream;
    const source = stream[Symbol.asyncIterator]();
    const earlier = this.#readHere(caller, runId, signal);
    if (earlier) {
      void source.next().then(
        () => source.return(),
        () => {},
      );
      return { runId, events: earlier };
    }
    const begun = source.next().then(({ value: first }) => {
      if (first?.type !== 'run.started' || first.runId !== runId || this.#underWay.has(runId)) {
        // The message or its idempotency key has joined an earlier run, whose start this stream has missed.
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
    if (!hasBegun) return yield* this.#poll(caller, await caller.harness.runs.get(runId), signal);
    const feed = await begun;
    yield* feed ? this.#read(caller, runId, feed, signal) : await this.follow(caller, runId, signal);
  }

  /** The events with which a waiting run goes on. Whoever follows the run gets the `earlier` ones too. */
  async proceed(
    caller: SignedIn & { request: Request },
    run: Run,
    earlier: readonly LiveEvent[],
    goOn: (onEvent: (event: LiveEvent) => void) => Promise<Run>,
  ): Promise<Events> {
    const [feed, heard] = [new Feed(), Promise.withResolvers<void>()];
    for (const event of earlier) feed.push(event);
    const from = feed.length;
    let sawText = false;
    const outcome = goOn((event) => {
      // Several decisions may make up this one stream, which is closed below.
      if (isLastEvent(event)) return;
      sawText ||= event.type === 'text.delta';
      feed.push(event);
      heard.resolve();
    });
    void this.#fill(caller.user, run, feed, async () => {
      const after = await outcome;
      for (const event of closingEvents(after, sawText || after.text === run.text)) feed.push(event);
    });
    await unlessRefused(Promise.race([outcome, heard.promise]));
    return this.#read(caller, run.id, feed, caller.request.signal, from);
  }

  async #fill(user: User, { id, session }: Pick<Run, 'id' | 'session'>, feed: Feed, work: () => Promise<void>) {
    const sessionId = this.#host.runtime.addresses.session(user, session);
    if (!this.#underWay.has(id)) this.#underWay.set(id, { feed, user, session, sessionId });
    this.#looking ??= setTimeout(() => void this.#findMoved(), LOOK_FOR_MOVED_MS).unref();
    try {
      await this.#admission.during(user, work);
      feed.end();
    } catch (error) {
      feed.end({ error });
    }
    if (this.#underWay.get(id)?.feed === feed) this.#underWay.delete(id);
  }

  /** All of a run's events, until it ends or waits. */
  async follow(caller: SignedIn, runId: string, signal: AbortSignal): Promise<Events> {
    const here = this.#readHere(caller, runId, signal);
    if (here) return here;
    const run = await caller.harness.runs.get(runId);
    if (isAtRest(run.status)) return this.#poll(caller, run, signal);
    this.#admission.checkRoom(caller.user);
    return this.#admission.whileRead(caller.user, this.#poll(caller, run, signal));
  }

  #poll(caller: SignedIn, run: Run, signal: AbortSignal): Events {
    const startedHere = () => this.#readHere(caller, run.id, signal);
    return polledEvents(this.#host, caller, run, signal, startedHere, (id) => this.follow(caller, id, signal));
  }

  /** A feed shows its owner whole what they typed, so nobody else may read it. */
  #readHere(caller: SignedIn, runId: string, signal: AbortSignal): Events | undefined {
    const here = this.#underWay.get(runId);
    const isOwn = here?.user.id === caller.user.id && here.user.tenant === caller.user.tenant;
    if (!isOwn || here.session !== (caller.session ?? here.session)) return undefined;
    const { deployment } = this.#host;
    if (seesAllResults(deployment, here.user) !== seesAllResults(deployment, caller.user)) return undefined;
    return this.#read(caller, runId, here.feed, signal);
  }

  async *#read(caller: SignedIn, runId: string, feed: Feed, signal: AbortSignal, from = 0): Events {
    const reached = yield* feed.read(from);
    if (reached) yield* skipTo(this.#poll(caller, await caller.harness.runs.get(runId), signal), reached);
  }

  /** The run goes on at another node, which sends nothing here. */
  #leave(runId: string): void {
    this.#underWay.get(runId)?.feed.end({ hasMoved: true });
    this.#underWay.delete(runId);
  }

  /** A lease that is lost, or that another node took first, gives no sign. */
  async #findMoved(): Promise<void> {
    const { leases, records, services } = this.#host.runtime;
    for (const [runId, entry] of new Map(this.#underWay)) {
      if (leases.find(entry.sessionId)) continue;
      const row = await records.findRun(runId).catch(() => undefined);
      const isElsewhere = row && !isAtRest(row.status as RunStatus) && !leases.find(entry.sessionId);
      // A stopping server tells its readers itself.
      if (isElsewhere && !services.closing.aborted && this.#underWay.get(runId) === entry) this.#leave(runId);
    }
    this.#looking = this.#underWay.size > 0 ? this.#looking?.refresh() : undefined;
  }
}
