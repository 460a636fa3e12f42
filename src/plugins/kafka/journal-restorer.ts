// Writes the sealed topic's entries into a store, byte for byte, so that the chains and the checkpoints still fit.
import { createSecretKey } from 'node:crypto';
import { LongreinError } from '../../base/errors.ts';
import { EMPTY_HEAD, macOf, sameBytes } from '../../kernel/journal/chain.ts';
import { seal, unseal } from '../../kernel/journal/cipher.ts';
import { keyPlace } from '../../kernel/journal/keyring.ts';
import { type Bytes, NO_KEY, type SessionRow } from '../../kernel/journal/store.ts';
import type { OpenHost } from '../../kernel/plugin/host.ts';
import type { InboxMessage } from '../../kernel/runtime/events.ts';
import { inboxPlace } from '../../kernel/runtime/inbox.ts';
import { runRow } from '../../kernel/runtime/indexes.ts';
import { replayLedger } from '../../kernel/runtime/ledger/rebuild.ts';
import { Reindexer } from '../../kernel/runtime/reindexer.ts';
import { unstartedView } from '../../kernel/runtime/views.ts';
import { Checkpoints } from '../../kernel/stores/checkpoints.ts';
import { CONTENT_JOURNAL } from '../../kernel/stores/content-journal.ts';
import { blankChains, destroyKey, sweep } from '../../kernel/stores/erasure.ts';
import { rebuildEffects } from '../../kernel/stores/ledger.ts';
import { checkStoreKey } from '../../kernel/stores/open.ts';
import { journalsOf } from '../../kernel/stores/sessions.ts';
import {
  barKey,
  blankJournalsOf,
  extendInbox,
  extendJournal,
  removeJournal,
  replaceIndexes,
} from '../../kernel/stores/transplant.ts';
import { promptsOwner, restorePrompt } from '../prompts/rows.ts';
import type { Entries } from './sealed.ts';

export class JournalRestorer {
  records = 0;
  readonly #host: OpenHost;
  readonly #changed = new Set<string>();
  /** By journal, the last record that the topic has, where the store could not get to it. */
  readonly #wanted = new Map<string, number>();
  readonly #erasedJournals: string[] = [];
  #erasures = 0;

  constructor(host: OpenHost) {
    this.#host = host;
  }

  get incomplete(): string[] {
    return [...this.#wanted.keys()];
  }

  async erase(keyId: string): Promise<void> {
    const owner = await barKey(this.#host.database, keyId);
    if (owner === undefined) return;
    this.#erasures++;
    await this.sweep(owner);
  }

  async sweep(owner: string): Promise<void> {
    const { database, journal } = this.#host;
    for (const id of await journalsOf(database, owner)) {
      this.#changed.add(id);
      this.#erasedJournals.push(id);
    }
    await destroyKey(database, owner);
    // Blanked here, so that the sweep ends no chain: the records that ended them at the time are still to come.
    await blankJournalsOf(database, owner);
    await sweep(journal, database, owner);
  }

  async forgetErased(): Promise<void> {
    for (const id of this.#erasedJournals) await this.#forget(id);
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
    const keyId = follows ? await this.#keepKey(entry.row, entry.wrappedKey) : undefined;
    if (keyId === undefined) return void this.#wanted.set(id, Math.max(seq, this.#wanted.get(id) ?? 0));

    if (entry.row.nameId !== CONTENT_JOURNAL && records.some(({ kind }) => kind === 'deletion')) await this.#forget(id);
    const posted = Math.max(entry.row.taken, stored?.posted ?? 0);
    await extendJournal(database, { ...entry.row, keyId, posted }, records);
    this.records += records.length;
    this.#changed.add(id);
    if (seq >= (this.#wanted.get(id) ?? 0)) this.#wanted.delete(id);
  }

  /** After the journals, which say what has been taken. */
  async refillInbox({ row, wrappedKey, messages }: Entries['inbox']): Promise<void> {
    const { database, journal } = this.#host;
    const stored = await journal.store.readSession(row.id);
    const unread = messages.filter(({ position }) => position > (stored?.taken ?? 0));
    if (unread.length === 0 || (stored && Math.abs(row.createdAtMs - stored.createdAtMs) > 1)) return;
    if ((await this.#keepKey(row, wrappedKey)) !== row.keyId || row.keyId === NO_KEY) return;
    const key = await journal.keyring.keyById(row.keyId);
    const runs = unread.flatMap(({ payload }) => {
      const message = key.unsealJson<InboxMessage>(inboxPlace(row.id), payload);
      return message.type === 'task' ? runRow(key, message.task, unstartedView(message.task)) : [];
    });
    if (row.seq > (stored?.seq ?? 0)) this.#wanted.set(row.id, Math.max(row.seq, this.#wanted.get(row.id) ?? 0));
    else await extendInbox(database, row, unread, runs).then(() => this.#changed.add(row.id));
  }

  async restorePrompt({ keyId, wrappedKey, prompt }: Entries['prompt']): Promise<void> {
    const { database, journal } = this.#host;
    const owner = promptsOwner(journal.keyring);
    if ((await this.#keepKey({ keyId, owner }, wrappedKey)) === keyId) await database.query(restorePrompt(prompt));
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
      if (row.keyId === NO_KEY) continue;
      if (row.nameId !== CONTENT_JOURNAL) await this.#reindex(row);
      else for (const plugin of this.#host.started) await plugin.reindexContent?.(row);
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
    await removeJournal(database, id);
  }

  /** Returns the id of the key that the journal is to have, or nothing if its owner has another. */
  async #keepKey(
    { keyId, owner }: Pick<SessionRow, 'keyId' | 'owner'>,
    wrappedKey?: Bytes,
  ): Promise<string | undefined> {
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

  async #reindex(row: SessionRow): Promise<void> {
    const { database, journal } = this.#host;
    const indexes = new Reindexer(this.#host.runtime.services.folder, await journal.keyring.keyById(row.keyId));
    await journal.read(row, 0, (events, seq) => indexes.add(events, seq));
    await replaceIndexes(database, row, indexes);
    await rebuildEffects(database, row.id, ...(await replayLedger(this.#host.runtime.services, row)));
  }
}
