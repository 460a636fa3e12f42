// Writes the sealed topic's entries into a store, byte for byte, so that the chains and the checkpoints still fit.
import { createSecretKey, hash } from 'node:crypto';
import { LongreinError } from '../../base/errors.ts';
import { EMPTY_HEAD, macOf, sameBytes } from '../../kernel/journal/chain.ts';
import { seal, unseal } from '../../kernel/journal/cipher.ts';
import { keyPlace } from '../../kernel/journal/keyring.ts';
import { type JournalRecord, NO_KEY, type SessionRow } from '../../kernel/journal/store.ts';
import { Reindexer } from '../../kernel/runtime/reindexer.ts';
import { Checkpoints } from '../../kernel/stores/checkpoints.ts';
import { blankChains, destroyKey, NOBODY, sweep } from '../../kernel/stores/erasure.ts';
import { checkStoreKey } from '../../kernel/stores/open.ts';
import { type Sql, sql, tableNamed } from '../../kernel/stores/sql.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Entries } from './sealed.ts';

const blank = (sessions: Sql): Sql => sql`
  UPDATE longrein_records SET digest = sha256(payload), payload = NULL WHERE session IN (${sessions}) AND payload IS NOT NULL`;

function insertRecord(session: string, record: JournalRecord, isBlanked: boolean): Sql {
  const { seq, atMs, kind, mac, digest = null, payload } = record;
  const content = isBlanked && payload ? [hash('sha256', payload, 'buffer'), null] : [digest, payload];
  return sql`INSERT INTO longrein_records VALUES (${[session, seq, atMs, kind, mac, ...content]})`;
}

export class JournalRestorer {
  records = 0;
  readonly #host: Host;
  readonly #changed = new Set<string>();
  /** By journal, the last record that the topic has, where the store could not get to it. */
  readonly #wanted = new Map<string, number>();
  #erasures = 0;

  constructor(host: Host) {
    this.#host = host;
  }

  get incomplete(): string[] {
    return [...this.#wanted.keys()];
  }

  async erase(keyId: string): Promise<void> {
    const { database } = this.#host;
    const [{ owner } = { owner: NOBODY }] = await database.query<{ owner: string }>(sql`
      INSERT INTO longrein_keys VALUES (${[keyId, NOBODY + keyId, new Uint8Array()]})
      ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING owner`);
    if (owner.startsWith(NOBODY)) return;
    this.#erasures++;
    await this.sweep(owner);
  }

  async sweep(owner: string): Promise<void> {
    const { database, journal } = this.#host;
    const sessions = sql`SELECT id FROM longrein_sessions WHERE owner = ${owner}`;
    for (const { id } of await database.query<{ id: string }>(sessions)) {
      this.#changed.add(id);
      await this.#forget(id);
    }
    await destroyKey(database, owner);
    // Blanked here, so that the sweep ends no chain: the records that ended them at the time are still to come.
    await database.query(blank(sessions));
    await sweep(journal, database, owner);
  }

  /** What the store has already is passed over, so an entry may come any number of times. */
  async extend(entry: Entries['journal']): Promise<void> {
    const { database, journal } = this.#host;
    const { id, seq, createdAtMs } = entry.row;
    let stored = await journal.store.readSession(id);
    if (stored && Math.abs(createdAtMs - stored.createdAtMs) > 1) {
      if (createdAtMs < stored.createdAtMs) return;
      await this.#removeExpired(stored);
      stored = undefined;
    }
    const { seq: storedSeq, head } = stored ?? EMPTY_HEAD;
    const records = entry.records.filter((record) => record.seq > storedSeq);
    if (!records[0]) return;
    const follows = sameBytes(macOf(journal.keyring.chainKey, id, head, records[0]), records[0].mac);
    const keyId = follows ? await this.#keepKey(entry) : undefined;
    if (keyId === undefined) return void this.#wanted.set(id, Math.max(seq, this.#wanted.get(id) ?? 0));

    const deletedAt = records.findLast(({ kind }) => kind === 'deletion')?.seq ?? 0;
    if (deletedAt > 0) await this.#forget(id);
    const { owner, tenant, nameId, label, taken, epoch, updatedAtMs } = entry.row;
    await database.transaction([
      ...(deletedAt > 0 ? [blank(sql`${id}`), sql`DELETE FROM longrein_snapshots WHERE session = ${id}`] : []),
      ...records.map((record) =>
        insertRecord(id, record, keyId === NO_KEY ? record.payload !== null : record.seq < deletedAt),
      ),
      sql`DELETE FROM longrein_inbox WHERE session = ${id} AND position <= ${taken}`,
      sql`INSERT INTO longrein_sessions
            (id, owner, tenant, name_id, created_at, key_id, label, seq, head, epoch, updated_at, taken, posted)
          VALUES (${[id, owner, tenant, nameId, createdAtMs, keyId, keyId === NO_KEY ? null : label]},
            ${[seq, entry.row.head, epoch, updatedAtMs, taken, Math.max(taken, stored?.posted ?? 0)]})
          ON CONFLICT (id) DO UPDATE SET (key_id, label, seq, head, epoch, updated_at, taken, posted) = (excluded.key_id,
            excluded.label, excluded.seq, excluded.head, excluded.epoch, excluded.updated_at, excluded.taken, excluded.posted)`,
    ]);
    this.records += records.length;
    this.#changed.add(id);
    if (seq >= (this.#wanted.get(id) ?? 0)) this.#wanted.delete(id);
  }

  async finish() {
    const { database, journal } = this.#host;
    await journal.keyring.refresh();
    for (const id of this.#changed) {
      const row = (await journal.store.readSession(id)) as SessionRow;
      const [last] = await journal.store.readRecords(id, row.seq - 1, 1);
      // The store was lost in the middle of an erasure.
      if (row.keyId === NO_KEY && last && (last.kind !== 'deletion' || last.digest))
        await blankChains(journal, database, [row]);
      if (row.keyId !== NO_KEY) await this.#reindex(row);
    }
    const { records, incomplete } = this;
    return { journals: this.#changed.size, records, erasures: this.#erasures, incomplete };
  }

  async #forget(session: string): Promise<void> {
    for (const forget of this.#host.runtime.services.middleware.forgetSession) await forget(session);
  }

  /** A journal that begins anew had been removed by retention. */
  async #removeExpired({ id, updatedAtMs }: SessionRow): Promise<void> {
    const { database, journal } = this.#host;
    await new Checkpoints(journal, database).expireBefore(Math.floor(updatedAtMs) + 1);
    await this.#forget(id);
    await database.transaction([
      sql`DELETE FROM longrein_sessions WHERE id = ${id}`,
      ...(await database.tablesWith('session')).map(
        (name) => sql`DELETE FROM ${tableNamed(name)} WHERE session = ${id}`,
      ),
    ]);
  }

  /** Returns the id of the key that the journal is to have, or nothing if its owner has another. */
  async #keepKey({ row: { keyId, owner }, wrappedKey }: Entries['journal']): Promise<string | undefined> {
    const { journal, deployment } = this.#host;
    const known = await journal.store.readKey({ id: keyId });
    if (known) return known.wrapped.length > 0 ? keyId : NO_KEY;
    if (!wrappedKey?.length) return NO_KEY;
    // The master key may have been rotated since the backup.
    const masters = [checkStoreKey(deployment.store, deployment.key).keys(false)].flat();
    const key = masters.map((master) => unseal(createSecretKey(master), keyPlace(keyId), wrappedKey)).find(Boolean);
    if (!key) {
      const hint = 'Give every master key that was in use since the backup, as LONGREIN_KEY=NEW,OLD.';
      throw new LongreinError('wrong_key', "No given master key opens a user's key in the sealed topic.", hint);
    }
    const wrapped = seal((await journal.keyring.refresh()).master, keyPlace(keyId), key);
    return (await journal.store.initKey(owner, { id: keyId, wrapped }))?.id === keyId ? keyId : undefined;
  }

  /** The rows of runs that are still in the inbox stay. */
  async #reindex(row: SessionRow): Promise<void> {
    const { database, journal } = this.#host;
    const { id, owner, tenant, keyId, nameId } = row;
    const indexes = new Reindexer(this.#host.runtime.services.folder, await journal.keyring.keyById(keyId));
    await journal.read(row, 0, (events, seq) => indexes.add(events, seq));
    const place = [id, owner, tenant, keyId, nameId];
    const hasUnread = row.posted > row.taken;
    const ofSession = sql`name_id = ${nameId} AND owner = ${owner}`;
    await database.transaction([
      sql`DELETE FROM longrein_runs WHERE ${ofSession} AND ${hasUnread ? sql`first_seq IS NOT NULL` : sql`TRUE`}`,
      sql`DELETE FROM longrein_waits WHERE ${ofSession}`,
      ...[...indexes.runs.values()].flatMap((run) => [
        sql`DELETE FROM longrein_runs WHERE id = ${run.id}`,
        sql`INSERT INTO longrein_runs
            VALUES (${[run.id, ...place, run.name, run.status, run.firstSeq, run.lastSeq, run.createdAtMs, run.view]})`,
      ]),
      ...[...indexes.waits.values()].map(
        (wait) => sql`
          INSERT INTO longrein_waits
          VALUES (${[wait.id, wait.runId, ...place, wait.kind, wait.open ? 'open' : 'closed', null, wait.createdAtMs, wait.view]})`,
      ),
      sql`UPDATE longrein_sessions SET holder = NULL, priority = NULL, turn = NULL,
            due_at = ${hasUnread || indexes.isUnfinished ? sql`longrein_now()` : null} WHERE id = ${id}`,
    ]);
  }
}
