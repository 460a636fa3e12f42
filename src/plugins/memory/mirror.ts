// Keeps Neo4j in step with the journals, and walks on it. While it is away, the store answers and nothing is lost.
import { systemClock } from '../../base/clock.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { Breaker } from '../../base/resilience/breaker.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { JOURNAL_HEADS } from '../../kernel/stores/content-journal.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { MemoryHost } from './host.ts';
import { type Around, aroundInStore } from './store/graph.ts';
import { MemoryLog } from './store/log.ts';
import type { Neo4jSettings } from './store/memory.ts';
import { Neo4jGraph } from './store/neo4j.ts';
import type { MemoryStore } from './store/store.ts';
import { TurnsByKey } from './store/turns-by-key.ts';

const BEHIND = -1;
const CATCH_UP_MS = 600_000;

export class Mirror {
  readonly #host: MemoryHost;
  readonly #store: MemoryStore;
  readonly #graph: Neo4jGraph;
  readonly #timeoutMs: number;
  readonly #turns = new TurnsByKey();
  // Time on the wire is real, whatever clock the runs are on.
  readonly #breaker = new Breaker(systemClock, { failures: 1 });

  constructor(host: MemoryHost, store: MemoryStore, settings: Neo4jSettings) {
    this.#host = host;
    this.#store = store;
    this.#timeoutMs = settings.timeoutMs;
    this.#graph = new Neo4jGraph(settings, host.journal.keyring);
  }

  /** A hop at a time, since roles and lifetimes are sealed, and a walk must not pass through what they hide. */
  readonly around: Around = async (shelf, names, way) => {
    const ask = () => this.#graph.around(shelf, names, way);
    const askInStep = async () => (await ask()) ?? this.#follow(shelf.log.owner).then(ask);
    return (this.#breaker.allows() ? await this.#try(askInStep) : undefined) ?? aroundInStore(shelf, names, way);
  };

  /** After a write of relations. */
  async added(owner: string): Promise<void> {
    if (this.#breaker.allows()) await this.#try(() => this.#follow(owner));
    else await this.#note(owner, BEHIND);
  }

  /** After a deletion. An owner who never had a relation costs Neo4j nothing. */
  async removed(owner: string): Promise<void> {
    const { id } = new MemoryLog(this.#host, owner);
    const [known] = await this.#host.database.query(sql`SELECT 1 FROM longrein_memory_graphs WHERE journal = ${id}`);
    if (known) await this.added(owner);
  }

  /** Trusts nothing that Neo4j holds of the owner, and fails if it is away. */
  async rebuild(owner: string): Promise<void> {
    await this.#follow(owner, true).catch((cause: unknown) => {
      const hint = 'Check it with `longrein doctor`, and rebuild again.';
      throw new LongreinError('neo4j_unavailable', `Neo4j cannot be used: ${messageOf(cause)}`, hint, { cause });
    });
  }

  /** Brings up to date every owner whose journal has moved since Neo4j last followed it. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const behind = await this.#host.database.query<{ owner: string }>(sql`
      SELECT s.owner FROM longrein_memory_graphs AS g CROSS JOIN ${JOURNAL_HEADS} AS s
      WHERE s.id = g.journal AND s.seq <> g.seq`);
    for (const { owner } of behind) {
      const patience = AbortSignal.any([signal, this.#host.runtime.services.closing, AbortSignal.timeout(CATCH_UP_MS)]);
      if (signal.aborted || !(await this.#try(() => this.#follow(owner), patience))) return;
    }
  }

  close(): Promise<void> {
    return this.#graph.close();
  }

  /** The note comes first, so that whatever Neo4j holds, a worker knows to look after it. */
  async #follow(owner: string, anew = false): Promise<true> {
    const journal = await this.#note(owner, BEHIND);
    const readShelf = () => this.#store.shelf(owner);
    const { head } = await this.#turns.take(owner, () => this.#graph.follow(journal, readShelf, anew));
    await this.#note(owner, head.seq);
    return true;
  }

  async #note(owner: string, seq: number): Promise<string> {
    const { id } = new MemoryLog(this.#host, owner);
    await this.#host.database.query(sql`
      INSERT INTO longrein_memory_graphs VALUES (${id}, ${seq}) ON CONFLICT (journal) DO UPDATE SET seq = excluded.seq`);
    return id;
  }

  async #try<T>(work: () => Promise<T>, patience = AbortSignal.timeout(this.#timeoutMs)): Promise<T | undefined> {
    try {
      const result = await unlessAborted(work(), patience);
      this.#breaker.succeeded();
      return result;
    } catch (error) {
      const { log, closing } = this.#host.runtime.services;
      const message = `Neo4j cannot be used (${messageOf(error)}). The store answers instead, and a worker passes on writes and deletions once it is back.`;
      if (!this.#breaker.isOpen && !closing.aborted)
        log({ level: 'warn', code: 'neo4j_unavailable', alert: true, message });
      this.#breaker.failed();
      return undefined;
    }
  }
}
