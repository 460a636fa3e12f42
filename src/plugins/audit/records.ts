// Reading the audit: every journal in a scope, from the start or from a reader's marks.
import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { sleep } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { jsonOrText, nestsDeeperThan, toText } from '../../base/json.ts';
import { DEEPEST_NESTING } from '../../base/size.ts';
import { NO_KEY, type Scope, type SessionRow } from '../../kernel/journal/store.ts';
import { isoMicroseconds } from '../../kernel/journal/time.ts';
import { hasMoved } from '../../kernel/journal/verify.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { labelPlace, type SessionLabel } from '../../kernel/runtime/addresses.ts';
import type { AuditRecord, TrailEvent } from '../../kernel/runtime/audit-entry.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { ExportMarks, type Unread } from '../../kernel/stores/export-marks.ts';
import { Masker } from '../masking/masker.ts';
import { AuditView } from './view.ts';

type MaskedHost = Host & { masker?: Masker };

export type Reading = {
  scope: Scope;
  sinceMs?: number;
  untilMs?: number;
  actor?: User;
  /** In lower case. */
  words?: string;
  order?: 'journal' | 'time';
  /** The pseudonym under which the marks are kept. */
  reader?: string;
  follow?: boolean;
  arguments?: boolean;
  signal?: AbortSignal;
};

type ReaderOptions = Pick<Reading, 'follow' | 'arguments' | 'untilMs'>;

const POLL_MS = 1000;
const FOLLOWED_VIEWS = 1000;
const LONGEST_TEXT = 2000;

/** Damage always fits, since what it hides might have. */
export function fits({ sinceMs = 0, untilMs = Infinity, actor, words = '' }: Reading, record: AuditRecord): boolean {
  const { at, who, action, object, verdict } = record;
  if (action === 'journal.read') return true;
  if (actor && (typeof who === 'string' || who.id !== actor.id || who.tenant !== actor.tenant)) return false;
  const atMs = Date.parse(at);
  return atMs >= sinceMs && atMs < untilMs && `${action} ${object} ${verdict}`.toLowerCase().includes(words);
}

export async function labelOf(
  { runtime }: MaskedHost,
  { id, keyId, label }: SessionRow,
): Promise<SessionLabel | undefined> {
  if (!label) return undefined;
  return (await runtime.services.journal.keyring.keyById(keyId)).unsealJson<SessionLabel>(labelPlace(id), label);
}

/** Adds to `found` as it goes, so that the records before a damaged one are not lost with it. */
async function readOn(host: MaskedHost, row: SessionRow, view: AuditView, afterSeq: number, found: AuditRecord[]) {
  await host.runtime.services.journal.read<JournalEvent | TrailEvent>(row, view.seq, (events, seq, record) => {
    const records = view.add(events, record);
    if (seq > afterSeq) for (const each of records) found.push(each);
  });
}

/** Masked, bounded, and without empty fields. */
function present(
  { masker }: MaskedHost,
  view: AuditView | undefined,
  record: AuditRecord,
  withArguments = false,
): AuditRecord {
  const mask = (value: unknown): string =>
    toText(masker?.forPeople(value, view?.guards) ?? value)
      .slice(0, LONGEST_TEXT)
      .toWellFormed();
  const { object, reason, session, arguments: given } = record;
  const shown = {
    ...record,
    object: mask(object),
    reason: reason && mask(reason),
    session: session && mask(session),
    arguments:
      withArguments && given ? mask(nestsDeeperThan(given, DEEPEST_NESTING) ? given : jsonOrText(given)) : undefined,
  };
  return Object.fromEntries(Object.entries(shown).filter(([, value]) => value !== undefined)) as AuditRecord;
}

/** Gives a journal's records after its mark. With `follow`, it keeps its place in the journals that it read last. */
export class AuditReader {
  readonly #host: MaskedHost;
  readonly #options: ReaderOptions;
  readonly #views = new LRUCache<string, AuditView>({ max: FOLLOWED_VIEWS });
  readonly #reported = new Set<string>();

  constructor(host: MaskedHost, options: ReaderOptions) {
    this.#host = host;
    this.#options = options;
  }

  /** For after an erasure: a view holds what its session has masked. */
  forget(): void {
    this.#views.clear();
  }

  /** What it gave of these journals was not delivered, so their damage is still to be reported. */
  takeBack(rows: readonly Unread[]): void {
    for (const { id } of rows) this.#reported.delete(id);
  }

  async read(row: Unread): Promise<{ records: AuditRecord[]; isRead: boolean }> {
    const host = this.#host;
    const known = this.#views.get(row.id);
    this.#views.delete(row.id);
    if (row.keyId === NO_KEY) return { records: [], isRead: true };
    const found: AuditRecord[] = [];
    let view = known?.seq === row.readSeq ? known : undefined;
    const shown = () => found.map((record) => present(host, view, record, this.#options.arguments));
    try {
      view ??= new AuditView(row.id, await labelOf(host, row), host.deployment.tools);
      await readOn(host, row, view, row.readSeq, found);
      if (this.#options.follow && row.label) this.#views.set(row.id, view);
      return { records: shown(), isRead: true };
    } catch (error) {
      if (codeOf(error) === 'user_erased') return { records: [], isRead: false };
      if (codeOf(error) !== 'store_corrupt') throw error;
      const now = await host.journal.store.readSession(row.id);
      if (hasMoved(row, now)) return now ? this.read({ ...now, readSeq: row.readSeq }) : { records: [], isRead: false };
      if (this.#reported.has(row.id)) return { records: [], isRead: false };
      this.#reported.add(row.id);
      found.push(this.#damage(row, view?.label, error));
      return { records: shown(), isRead: false };
    }
  }

  /** One damaged journal must not blind the reader to the others. Its mark stays, for when it has been restored. */
  #damage({ id, updatedAtMs }: SessionRow, label: SessionLabel | undefined, error: unknown): AuditRecord {
    const at = isoMicroseconds(Math.min(updatedAtMs, (this.#options.untilMs ?? Infinity) - 1));
    const damage = { action: 'journal.read', object: id, verdict: 'damaged', reason: messageOf(error) };
    return { id: `${id}/damaged`, at, who: 'system', ...damage, subject: label?.user, session: label?.session };
  }
}

/** In order within each journal. With a `reader`, a record is given at least once: marks move after it has been taken. */
export async function* readAudit(host: MaskedHost, reading: Reading): AsyncGenerator<AuditRecord> {
  const { runtime, database } = host;
  const { clock, closing } = runtime.services;
  const { scope, reader, follow, sinceMs = 0 } = reading;
  const stopped = reading.signal ? AbortSignal.any([reading.signal, closing]) : closing;
  const marks = new ExportMarks(database, reader ?? randomUUID());
  const journals = new AuditReader(host, reading);

  async function* readOnce(): AsyncGenerator<AuditRecord> {
    for (let after: string | undefined = ''; after !== undefined && !reading.signal?.aborted; await setImmediate()) {
      const from: string = after;
      const rows = await runtime.operate(() => marks.unread(scope, sinceMs, from));
      const read: Unread[] = [];
      for (const row of rows) {
        const { records, isRead } = await runtime.operate(() => journals.read(row));
        for (const record of records) if (fits(reading, record)) yield record;
        if (isRead) read.push(row);
      }
      if (reader || follow) await runtime.operate(() => marks.advance(read));
      after = rows.at(-1)?.id;
    }
  }

  let isStalled = false;
  async function* readThroughOutage(): AsyncGenerator<AuditRecord> {
    try {
      yield* readOnce();
      isStalled = false;
    } catch (error) {
      if (codeOf(error) !== 'store_unavailable') throw error;
      if (!isStalled) runtime.services.log({ level: 'warn', code: 'export_stalled', message: messageOf(error) });
      isStalled = true;
    }
  }

  try {
    yield* follow ? readThroughOutage() : readOnce();
    for (; follow; yield* readThroughOutage()) {
      await sleep(clock, POLL_MS, stopped);
      if (stopped.aborted) return;
    }
  } catch (error) {
    if (!follow || codeOf(error) !== 'harness_closed') throw error;
  } finally {
    if (follow && !reader && !closing.aborted) await runtime.operate(() => marks.drop());
  }
}

/** Deleting a conversation must not delete the record of what was tried in it. Only names and verdicts are kept. */
export async function keepRecordsOf(host: MaskedHost, sessionId: string): Promise<void> {
  const { services } = host.runtime;
  const row = await services.journal.store.readSession(sessionId);
  const label = row && (await labelOf(host, row));
  if (!row || !label) return;
  const view = new AuditView(row.id, label, host.deployment.tools);
  const records: AuditRecord[] = [];
  await readOn(host, row, view, 0, records);
  const kept = records.map((record) => present(host, view, { ...record, reason: undefined }));
  const deletion = { who: label.user, action: 'session.delete', object: label.session, verdict: 'accepted' };
  await Promise.all([...kept, deletion].map((entry) => recordAudit(services, entry, label.user)));
}
