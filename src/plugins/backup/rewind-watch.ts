// Notices a PostgreSQL store that has gone back in time by other means than `store restore`.
import { sleep, systemClock } from '../../base/clock.ts';
import { sameBytes } from '../../kernel/journal/chain.ts';
import type { Bytes } from '../../kernel/journal/store.ts';
import type { Started } from '../../kernel/plugin/plugin.ts';
import {
  readWhereabouts,
  replaceWhereabouts,
  signOfCopy,
  type Stored,
  type Whereabouts,
} from '../../kernel/stores/postgres/whereabouts.ts';
import type { HostWithList } from '../erasures/list.ts';

/** A new connection is looked into at once. This is for a pooler, which hides those. */
const TRUSTED_MS = 2000;
const HOLDING_MS = 15_000;
const POLL_MS = 200;

type Commit = { session: string; seq: number; mac: Bytes };

export class RewindWatch {
  readonly #host: HostWithList;
  /** By the count of connections, the last commit. One on a new server must not hide the last on the old. */
  readonly #commits = new Map<number, Commit>();
  #seen: { server: string; connections: number; atMs: number } | undefined;
  #checking: Promise<void> | undefined;

  constructor(host: HostWithList) {
    this.#host = host;
    host.journal.listeners.add((session, { seq, mac }) => this.#commits.set(this.#connections, { session, seq, mac }));
  }

  get #connections(): number {
    return this.#host.database.connectionsMade?.() ?? 0;
  }

  /** Resolves once the store is known not to have gone back, or its unfinished runs are held. */
  async check(started: readonly Started[]): Promise<void> {
    // One that is under way may have begun on the old server.
    await this.#checking;
    if (this.#seen?.connections === this.#connections && performance.now() - this.#seen.atMs < TRUSTED_MS) return;
    await (this.#checking ??= this.#look(started).finally(() => (this.#checking = undefined)));
  }

  async #look(started: readonly Started[]): Promise<void> {
    const { database, journal, runtime } = this.#host;
    for (;;) {
      const [connections, commits] = [this.#connections, [...this.#commits]];
      const found = await readWhereabouts(database);
      if (!found) return;
      const { now, stored, bytes } = found;
      if ((stored?.holdingUntilMs ?? 0) > journal.clock.nowMs()) {
        runtime.services.closing.throwIfAborted();
        await sleep(systemClock, POLL_MS);
        continue;
      }
      const wentBack = stored?.wentBack ?? (await this.#signOfLoss(stored, now));
      if (wentBack) {
        if (!(await this.#hold(started, bytes, { ...now, wentBack }))) continue;
      } else if (stored?.server !== now.server && !(await replaceWhereabouts(database, bytes, now))) continue;
      // The newest stays, since the next server may lack it too.
      for (const [count] of wentBack ? commits : commits.slice(0, -1)) this.#commits.delete(count);
      this.#seen = { server: now.server, connections, atMs: performance.now() };
      return;
    }
  }

  async #signOfLoss(stored: Stored | undefined, now: Whereabouts): Promise<string | undefined> {
    const copied = stored && signOfCopy(stored, now);
    if (copied) return copied;
    const isNewServer = this.#seen !== undefined && this.#seen.server !== now.server;
    for (const [count, commit] of this.#commits) {
      if (await this.#isStored(commit)) continue;
      if (isNewServer) return 'it lacks a commit that it had acknowledged to this node';
      // On the same server, retention has removed it.
      this.#commits.delete(count);
    }
    if (!stored || stored.server === now.server) return undefined;
    return (await import('./rewind.ts')).signInErasures(this.#host);
  }

  async #isStored({ session, seq, mac }: Commit): Promise<boolean> {
    const [record] = await this.#host.journal.store.readRecords(session, seq - 1, 1);
    return record !== undefined && sameBytes(record.mac, mac);
  }

  /** One node does this, and the others wait. If it dies, the next starts over. Returns whether it was this one. */
  async #hold(started: readonly Started[], before: Bytes | null, state: Stored & { wentBack: string }) {
    const { database, journal } = this.#host;
    const { wentBack, ...now } = state;
    const extend = (from: Bytes | null) =>
      replaceWhereabouts(database, from, { ...state, holdingUntilMs: journal.clock.nowMs() + HOLDING_MS });
    let ours = Promise.resolve(await extend(before));
    if (!(await ours)) return false;
    const renew = () => (ours = ours.then((value) => value && extend(value).catch(() => value)));
    const timer = setInterval(() => void renew(), HOLDING_MS / 3);
    let next: Stored = state;
    try {
      await (await import('./rewind.ts')).holdAfterRewind({ ...this.#host, started }, wentBack);
      next = now;
    } finally {
      clearInterval(timer);
      const value = await ours;
      if (value) await replaceWhereabouts(database, value, next);
    }
    return true;
  }
}
