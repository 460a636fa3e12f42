// The graph on Neo4j. It holds keyed hashes of names and types, and dates to the month. The journals stay the truth.
import type { Driver, Session, Transaction } from 'neo4j-driver';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { importOptional } from '../../../base/optional.ts';
import { unlessAborted } from '../../../base/resilience/deadline.ts';
import type { Keyring } from '../../../kernel/journal/keyring.ts';
import type { Walk } from './graph.ts';
import type { Neo4jSettings } from './memory.ts';
import { type Entry, entityKey, type Shelf } from './shelf.ts';

const ENTRIES_PER_COMMIT = 2000;
/** A node that freezes while it holds a shelf's lock loses it after this long. */
const TRANSACTION_MS = 60_000;

const SCHEMA = [
  'CREATE CONSTRAINT longrein_shelf IF NOT EXISTS FOR (s:LongreinShelf) REQUIRE s.id IS UNIQUE',
  'CREATE CONSTRAINT longrein_entity IF NOT EXISTS FOR (e:LongreinEntity) REQUIRE e.key IS UNIQUE',
  'CREATE INDEX longrein_entity_shelf IF NOT EXISTS FOR (e:LongreinEntity) ON (e.shelf)',
];

const LOCK = `MERGE (s:LongreinShelf {id: $shelf}) SET s.locked = true
  RETURN coalesce(s.count, 0.0) AS count, coalesce(s.last, '') AS last`;
const PRUNE = `MATCH (:LongreinEntity {shelf: $shelf})-[r:RELATES]->() WHERE NOT r.version IN $live DELETE r`;
const SWEEP = `MATCH (e:LongreinEntity {shelf: $shelf}) WHERE NOT EXISTS { (e)--() } DELETE e`;
const COUNT = `MATCH (:LongreinEntity {shelf: $shelf})-[r:RELATES]->() RETURN toFloat(count(DISTINCT r.version)) AS count`;
const LINK = `UNWIND $edges AS edge
  MERGE (a:LongreinEntity {key: edge.from}) ON CREATE SET a.shelf = $shelf
  MERGE (b:LongreinEntity {key: edge.to}) ON CREATE SET b.shelf = $shelf
  CREATE (a)-[r:RELATES]->(b) SET r = edge.about`;
const MARK = 'MATCH (s:LongreinShelf {id: $shelf}) SET s.count = $count, s.last = $last';
const UNMARK = 'MATCH (s:LongreinShelf {id: $shelf}) DELETE s';
const CLEAR = `MATCH (s:LongreinShelf {id: $shelf}) SET s.count = 0.0, s.last = ''
  WITH s MATCH (e:LongreinEntity {shelf: s.id}) DETACH DELETE e`;
const AROUND = `MATCH (:LongreinShelf {id: $shelf, count: $count, last: $last})
  RETURN COLLECT {
    MATCH (e:LongreinEntity)-[r:RELATES]-()
    WHERE e.key IN $keys AND r.since <= $until AND r.until >= $since AND ($types IS NULL OR r.type IN $types)
    RETURN DISTINCT r.version
  } AS versions`;

/** With its time, since a store that was restored from a backup uses its numbers again. */
const versionOf = (entry: Entry | undefined): string => (entry ? `${entry.card.seq}/${entry.card.recordedAtMs}` : '');

function monthOf(atMs: number): number {
  const date = new Date(atMs);
  return Number.isFinite(atMs) ? date.getUTCFullYear() * 100 + date.getUTCMonth() + 1 : atMs;
}

export const loadDriver = (): Promise<Pick<typeof import('neo4j-driver'), 'driver' | 'auth'>> =>
  importOptional('neo4j-driver', 'Neo4j', () => import('neo4j-driver'));

async function openDriver({ url, user, password = '', timeoutMs }: Neo4jSettings): Promise<Driver> {
  const { driver, auth } = await loadDriver();
  return driver(url, user === undefined ? undefined : auth.basic(user, password), {
    connectionTimeout: timeoutMs,
    telemetryDisabled: true,
  });
}

/** Says which server it is, or throws. Writes nothing. */
export async function describeNeo4j(settings: Neo4jSettings): Promise<string> {
  const driver = await openDriver(settings);
  try {
    const asking = driver.session({ database: settings.database }).run('RETURN COLLECT { RETURN 1 }');
    const { summary } = await unlessAborted(asking, AbortSignal.timeout(5 * settings.timeoutMs));
    return `${summary.server.agent} at ${settings.url}`;
  } catch (cause) {
    const hint = 'Check the address, user, password and database in `neo4j`. It takes Neo4j 5.6 or later.';
    throw new LongreinError('neo4j_unavailable', `${settings.url}: ${messageOf(cause)}`, hint, { cause });
  } finally {
    await driver.close();
  }
}

/** For each shelf, Neo4j has the relations of its first `count` linked entries, of which `last` is the last. */
export class Neo4jGraph {
  readonly #settings: Neo4jSettings;
  readonly #keyring: Keyring;
  #driver: Promise<Driver> | undefined;
  #hasSchema = false;

  constructor(settings: Neo4jSettings, keyring: Keyring) {
    this.#settings = settings;
    this.#keyring = keyring;
  }

  /** Nothing if Neo4j is not in step with this shelf. */
  async around(shelf: Shelf, names: readonly string[], way: Walk): Promise<Entry[] | undefined> {
    const { types, sinceMs = -Infinity, untilMs = Infinity } = way;
    const given = {
      shelf: shelf.log.id,
      count: shelf.linked.length,
      last: versionOf(shelf.linked.at(-1)),
      keys: names.map((name) => this.#hash(shelf, 'entity', name)),
      types: types?.map((type) => this.#hash(shelf, 'type', type)) ?? null,
      since: monthOf(sinceMs),
      until: monthOf(untilMs),
    };
    const { records } = await this.#inSession(async (session) => session.run<{ versions: string[] }>(AROUND, given));
    return records[0]?.get('versions').flatMap((version) => shelf.bySeq[Number.parseInt(version, 10)] ?? []);
  }

  /** Returns the shelf with which it is now in step. That is read under the lock, so no slow node undoes a deletion. */
  follow(id: string, readShelf: () => Promise<Shelf>, anew = false): Promise<Shelf> {
    return this.#inSession(async (session) => {
      if (!this.#hasSchema) for (const statement of SCHEMA) await session.run(statement);
      this.#hasSchema = true;
      if (anew) await session.run(CLEAR, { shelf: id });
      for (;;) {
        const transaction = await session.beginTransaction({ timeout: TRANSACTION_MS });
        const { records } = await transaction.run<{ count: number; last: string }>(LOCK, { shelf: id });
        const shelf = await readShelf();
        const isDone = await this.#advance(transaction, shelf, records[0]!.toObject());
        await transaction.commit();
        if (isDone) return shelf;
      }
    });
  }

  async close(): Promise<void> {
    await (await this.#driver?.catch(() => undefined))?.close();
  }

  async #advance(transaction: Transaction, shelf: Shelf, mark: { count: number; last: string }): Promise<boolean> {
    const run = (query: string, given = {}) =>
      transaction.run<{ count: number }>(query, { shelf: shelf.log.id, ...given });
    const linked = [...shelf.linked];
    let { count } = mark;
    if (versionOf(linked[count - 1]) !== mark.last) {
      await run(PRUNE, { live: linked.map(versionOf) });
      await run(SWEEP);
      count = (await run(COUNT)).records[0]!.get('count');
    }
    const added = linked.slice(count, count + ENTRIES_PER_COMMIT);
    if (added.length > 0) await run(LINK, { edges: added.flatMap((entry) => this.#edgesOf(entry)) });
    count += added.length;
    await run(count > 0 ? MARK : UNMARK, { count, last: versionOf(linked[count - 1]) });
    return count === linked.length;
  }

  #edgesOf(entry: Entry): object[] {
    const { shelf, card } = entry;
    const dated = { version: versionOf(entry), since: monthOf(card.atMs), until: monthOf(card.untilMs) };
    return (card.relations ?? []).map(({ from, type, to }) => ({
      from: this.#hash(shelf, 'entity', entityKey(from)),
      to: this.#hash(shelf, 'entity', entityKey(to)),
      about: { ...dated, type: this.#hash(shelf, 'type', type) },
    }));
  }

  /** Different for each owner, so Neo4j cannot tell that two users speak of the same person. */
  #hash({ head }: Shelf, kind: string, name: string): string {
    return this.#keyring.pseudonym('graph', head.keyId, kind, name);
  }

  /** Closing the session rolls back what is not committed. */
  async #inSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const driver = await (this.#driver ??= openDriver(this.#settings));
    const session = driver.session({ database: this.#settings.database });
    try {
      return await work(session);
    } catch (error) {
      // It may come back empty.
      this.#hasSchema = false;
      throw error;
    } finally {
      await session.close();
    }
  }
}
