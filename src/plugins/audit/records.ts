// Reading the audit: every journal in a scope, from the start or from a reader's marks.
import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { sleep } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import { jsonOrText, nestsDeeperThan, toText } from '../../base/json.ts';
import { DEEPEST_NESTING } from '../../base/size.ts';
import { NO_KEY, type Scope, type SessionRow } from '../../kernel/journal/store.ts';
import { isoMicroseconds, microsecondTime } from '../../kernel/journal/time.ts';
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
  /** The pseudonym under which the marks are kept. */
  reader?: string;
  follow?: boolean;
  arguments?: boolean;
  signal?: AbortSignal;
};

const POLL_MS = 1000;
const FOLLOWED_VIEWS = 1000;
const LONGEST_TEXT = 2000;

export async function labelOf(
  { runtime }: MaskedHost,
  { id, keyId, label }: SessionRow,
): Promise<SessionLabel | undefined> {
  if (!label) return undefined;
  return (await runtime.services.journal.keyring.keyById(keyId)).unsealJson<SessionLabel>(labelPlace(id), label);
}

async function readOn(host: MaskedHost, row: SessionRow, view: AuditView, afterSeq: number, withArguments = false) {
  const found: AuditRecord[][] = [];
  await host.runtime.services.journal.read<JournalEvent | TrailEvent>(row, view.seq, (events, seq, record) => {
    const records = view.add(events, record);
    if (seq > afterSeq) found.push(records);
  });
  return found.flat().map((record) => present(host, view, record, withArguments));
}

/** Masked, bounded, and without empty fields. */
function present(
  { masker }: MaskedHost,
  { guards }: AuditView,
  record: AuditRecord,
  withArguments: boolean,
): AuditRecord {
  const mask = (value: unknown): string =>
    toText(masker?.forPeople(value, guards) ?? value)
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
  readonly #options: Pick<Reading, 'follow' | 'arguments'>;
  readonly #views = new LRUCache<string, AuditView>({ max: FOLLOWED_VIEWS });
  readonly #reported = new Set<string>();

  constructor(host: MaskedHost, options: Pick<Reading, 'follow' | 'arguments'>) {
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
    try {
      const view =
        known?.seq === row.readSeq ? known : new AuditView(row.id, await labelOf(host, row), host.deployment.tools);
      const records = await readOn(host, row, view, row.readSeq, this.#options.arguments);
      if (this.#options.follow && row.label) this.#views.set(row.id, view);
      return { records, isRead: true };
    } catch (error) {
      if (codeOf(error) === 'user_erased') return { records: [], isRead: false };
      if (codeOf(error) !== 'store_corrupt') throw error;
      const now = await host.journal.store.readSession(row.id);
      if (!hasMoved(row, now)) return { records: this.#damage(row.id, error), isRead: false };
      return now ? this.read({ ...now, readSeq: row.readSeq }) : { records: [], isRead: false };
    }
  }

  /** One damaged journal must not blind the reader to the others. Its mark stays, for when it has been restored. */
  #damage(journal: string, error: unknown): AuditRecord[] {
    if (this.#reported.has(journal)) return [];
    this.#reported.add(journal);
    const [id, at] = [`${journal}/damaged`, isoMicroseconds(microsecondTime(this.#host.journal.clock))];
    const damage = { action: 'journal.read', object: journal, verdict: 'damaged', reason: messageOf(error) };
    return [{ id, at, who: 'system', ...damage }];
  }
}

/** In order within each journal. With a `reader`, a record is given at least once: marks move after it has been taken. */
export async function* readAudit(host: MaskedHost, reading: Reading): AsyncGenerator<AuditRecord> {
  const { runtime, database } = host;
  const { clock, closing } = runtime.services;
  const { scope, reader, follow, sinceMs = 0, untilMs = Infinity } = reading;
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
        for (const record of records) {
          const atMs = Date.parse(record.at);
          if (!isRead || (atMs >= sinceMs && atMs < untilMs)) yield record;
        }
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
  const records = await readOn(host, row, new AuditView(row.id, label, host.deployment.tools), 0);
  const kept = records.map(({ reason, ...record }) => record);
  const deletion = { who: label.user, action: 'session.delete', object: label.session, verdict: 'accepted' };
  await Promise.all([...kept, deletion].map((entry) => recordAudit(services, entry, label.user)));
}
