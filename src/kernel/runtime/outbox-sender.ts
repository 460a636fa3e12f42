import { sleep } from '../../base/clock.ts';
import { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
import { type Head, sameBytes } from '../journal/chain.ts';
import type { UserKey } from '../journal/keyring.ts';
import type { InboxEntry, SessionSeed } from '../journal/store.ts';
import { AppendRefused } from '../journal/writer.ts';
import { randomHex } from './addresses.ts';
import type { InboxMessage } from './events.ts';
import { inboxPlace } from './inbox.ts';
import { runRow } from './indexes.ts';
import type { Lease, Leases } from './leases.ts';
import { type Records, runNotFound } from './records.ts';
import { isAtRest, type Run, type RunStatus } from './run.ts';
import type { Services } from './scope.ts';
import { isUnderWay } from './state.ts';
import { childOf, unstartedView } from './views.ts';
import type { Watcher } from './watchers.ts';

const FIRST_POLL_MS = 10;
const SLOWEST_POLL_MS = 250;
const RESEND_MS = 1000;

type Postage = Pick<InboxEntry, 'newRun' | 'closesWait' | 'priority'> & { seed?: SessionSeed };

/** Gets messages to sessions and outcomes back, whichever process holds the session. */
export class OutboxSender {
  readonly #services: Services;
  readonly #leases: Leases;
  readonly #records: Records;

  constructor(services: Services, leases: Leases, records: Records) {
    this.#services = services;
    this.#leases = leases;
    this.#records = records;
  }

  /** The commit is the acknowledgement. Returns the message's position, or nothing if its condition failed. */
  async post(
    sessionId: string,
    key: UserKey,
    message: InboxMessage,
    { seed, ...terms }: Postage = {},
  ): Promise<number | undefined> {
    const payload = key.seal(inboxPlace(sessionId), JSON.stringify(message));
    const position = await this.#services.journal.store.post(
      { session: sessionId, id: randomHex(12), payload, ...terms },
      seed,
    );
    for (const listener of this.#services.journal.postListeners) listener(sessionId);
    void this.#leases.find(sessionId)?.collect();
    return position;
  }

  /** Posts the message, and takes the session up here if nobody holds it. */
  async send(sessionId: string, message: InboxMessage, senderKeyId?: string): Promise<void> {
    const { journal, addresses } = this.#services;
    if (message.type === 'task') {
      const { task } = message;
      const { seed, key } = await addresses.seed(task.user, task.session, sessionId, senderKeyId);
      const position = await this.post(sessionId, key, message, {
        seed,
        newRun: runRow(key, task, unstartedView(task)),
      });
      if (position === undefined && message.cancelled)
        await this.post(sessionId, key, { type: 'cancel', runId: task.runId });
    } else {
      const row = await journal.store.readSession(sessionId);
      if (!row) return;
      await this.post(sessionId, await journal.keyring.keyById(row.keyId), message);
    }
    // Not awaited: two sessions that write to each other must not wait for each other's release.
    this.#leases.hold(sessionId).catch(() => {});
  }

  /** For what must not be dropped over an outage, and has no caller to tell. */
  async sendEventually(sessionId: string, message: InboxMessage, ifStored?: Head): Promise<void> {
    const { clock, closing, log } = this.#services;
    for (;;) {
      try {
        if (!ifStored || (await this.#isStored(sessionId, ifStored))) await this.send(sessionId, message);
        return;
      } catch (error) {
        if (closing.aborted || codeOf(error) !== 'store_unavailable') {
          const runId = 'runId' in message ? message.runId : undefined;
          return log({
            level: 'error',
            code: 'letter_lost',
            message: `A ${message.type} was not stored: ${messageOf(error)}`,
            runId,
          });
        }
      }
      await sleep(clock, RESEND_MS, closing);
    }
  }

  async #isStored(sessionId: string, { seq, head }: Head): Promise<boolean> {
    const [record] = await this.#services.journal.store.readRecords(sessionId, seq - 1, 1);
    return record !== undefined && sameBytes(record.mac, head);
  }

  /**
   * Sees a run to its next rest, once the inbox has been read up to the watcher's position. It drives the run here
   * if the session is or becomes free, and otherwise watches the store.
   */
  async follow(sessionId: string, runId: string, watcher: Watcher, held?: Lease): Promise<Run> {
    const { journal, clock, closing, workerRegistry } = this.#services;
    let isForOthers = false;
    for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS)) {
      const lease = held ?? (isForOthers ? undefined : await this.#leases.hold(sessionId));
      held = undefined;
      const outcome = lease && (await this.#followHere(lease, runId, watcher));
      if (outcome) return outcome.waits.some(childOf) ? this.#records.withCurrentWaits(outcome) : outcome;

      const taken = (await journal.store.readSession(sessionId))?.taken ?? 0;
      const row = await this.#records.findRun(runId);
      // The run that a message starts has no row until the message has been read.
      if (!row && (taken >= watcher.position || closing.aborted)) throw runNotFound(runId);
      // Released with the run still queued: it stands behind a workflow that waits.
      const standsBehind = lease?.session.writer.released && lease.session.awaitedTags.size === 0;
      const isSettled = (row && isAtRest(row.status as RunStatus)) || standsBehind;
      if (row && (closing.aborted || (taken >= watcher.position && isSettled))) return this.#records.openRun(row);
      await sleep(clock, pauseMs, closing);
      isForOthers = await workerRegistry.isForOthers(sessionId);
    }
  }

  async #followHere({ session, ready, told }: Lease, runId: string, watcher: Watcher): Promise<Run | undefined> {
    await ready;
    if (session.writer.taken < watcher.position) await session.collect();
    if (watcher.answered || isUnderWay(session.state, runId)) {
      const outcome = await Promise.race([watcher.outcome.promise, told]);
      if (outcome) return outcome;
    }
    watcher.answered = false;
    await session.committed().catch((error: unknown) => {
      // Fenced: the run goes on elsewhere, and we watch it there.
      if (error instanceof AppendRefused) return;
      if (!(error instanceof LongreinError)) throw error;
      throw new LongreinError(error.code, `${error.problem} Run ${runId} was interrupted.`, error.hint, {
        cause: error,
      });
    });
    return undefined;
  }
}
