// The contract between the journal and a database. A store sees pseudonyms and sealed bytes, never content.
import type { Archive } from './archive.ts';
import type { EffectEnd, EffectFilter, EffectRow, KeyChange, StoredEffect, StoredKey } from './effects.ts';
import type { Ride } from './riders.ts';
import type { UsageRow } from './usage.ts';

export type Bytes = Uint8Array;

/** Whose a row is, and which key opens it. All three are pseudonyms. */
export type Ownership = { owner: string; tenant: string; keyId: string };

/** The `keyId` of an erased session. Only a seed with a new key can claim it. */
export const NO_KEY = '';

/** Enough to create a session's row. `nameId` is a pseudonym of the name alone. */
export type SessionSeed = Ownership & {
  id: string;
  nameId: string;
  /** Sealed. Null for a deleted session, and for a journal that is no session. */
  label: Bytes | null;
};

export type SessionRow = SessionSeed & {
  /** The number of records, and the last one's MAC. */
  seq: number;
  head: Bytes;
  epoch: number;
  holder: string | null;
  /** How many messages were ever put into the inbox, and how many of them were moved into the journal. */
  posted: number;
  taken: number;
  /** How many owners in a row it has lost without making progress. */
  takeovers?: number;
  createdAtMs: number;
  updatedAtMs: number;
};

/** Claims count takeovers up to here. Further ones count only if the session ran alone. */
export const SUSPECT_AFTER = 2;

export type QueuedRow = SessionRow & { inboxBytes: number };

export type QueueTerms = {
  /** Large inboxes are claimed until they add up to this. */
  bytes?: number;
  /** How many sessions of this tenant the fleet may hold. */
  capOf?: (tenant: string) => number | undefined;
};

/** A `deletion` blanks every payload before it. */
export type RecordKind = 'events' | 'deletion';

export type JournalRecord = {
  seq: number;
  atMs: number;
  kind: RecordKind;
  /** Null once blanked; `digest` then stands in for it in the chain. */
  payload: Bytes | null;
  digest?: Bytes | null;
  mac: Bytes;
};

export type RunRow = { id: string; name: string; status: string; createdAtMs: number; view: Bytes };
export type WaitRow = { id: string; runId: string; kind: string; open: boolean; createdAtMs: number; view: Bytes };
type Placed = Ownership & { session: string };
/** `firstSeq` and `lastSeq` are the records between which the run's row changed. */
export type StoredRun = RunRow & Placed & { firstSeq: number | null; lastSeq: number | null };
export type RunHolder = { id: string; holder: string | null };
export type StoredWait = Omit<WaitRow, 'open'> & Placed & { status: 'open' | 'closed' };

export type Snapshot = { seq: number; version: string; payload: Bytes };

/** All that one owner writes in one commit. It is taken whole or not at all. */
export type Append = {
  session: string;
  epoch: number;
  /** The session's `seq` before this append. */
  seq: number;
  record?: JournalRecord;
  /** A run that must not exist yet. */
  newRun?: RunRow;
  /** Changed, or else created. */
  runs?: RunRow[];
  waits?: WaitRow[];
  effects?: (EffectRow | EffectEnd)[];
  /** In order. */
  effectKeys?: KeyChange[];
  usage?: UsageRow[];
  snapshot?: Snapshot;
  /** Only beside a record, by which a second sending is known. */
  rides?: Ride[];
  /** The inbox has been read up to this position. */
  taken?: number;
  /** Gives the lease a new term. */
  renewMs?: number;
  /** Gives the lease up unless a message is unread. `dueInMs` asks for a wake-up. */
  release?: { dueInMs: number | null };
};

/** By name, what each rider returned. It is absent if the append had been taken before. */
export type Returned = Record<string, unknown[] | null>;

export type AppendResult =
  | { outcome: 'held' | 'released'; posted: number; returned?: Returned }
  | { outcome: 'fenced' | 'duplicate-run' };

export type InboxEntry = {
  session: string;
  /** A second message with the same id is dropped while the first is unread. */
  id: string;
  payload: Bytes;
  /** Posts only if this run does not exist yet, and creates its row. */
  newRun?: RunRow;
  /** Posts only if this wait is open, and closes it. */
  closesWait?: string;
  /** A task's. It gives a free session its place in the queue. */
  priority?: number;
};

export type Page = { limit: number; before?: string };
export type Scope = { owner?: string; tenant?: string };
export type RunFilter = Page &
  Scope & { id?: string; nameId?: string; name?: string; statuses?: string[]; sinceMs?: number; untilMs?: number };
export type WaitFilter = Page &
  Scope & { id?: string; runId?: string; nameId?: string; kind?: string; decidable?: boolean; oldestFirst?: boolean };

/** `wrapped` is empty once the key has been destroyed. */
export type KeyRow = { id: string; wrapped: Bytes };

export interface Store {
  /** Where the records, views and snapshots that have left the database are read from. */
  archive?: Archive;

  readSetting(name: string): Promise<Bytes | undefined>;
  /** Stores `value` unless the setting exists, and returns what is stored. */
  initSetting(name: string, value: Bytes): Promise<Bytes>;
  readKey(by: { id: string } | { owner: string }): Promise<KeyRow | undefined>;
  /** Stores `key` unless the owner has one, and returns the one stored; nothing if `systemKeys` is out of date. */
  initKey(owner: string, key: KeyRow, systemKeys?: Bytes): Promise<KeyRow | undefined>;

  readSession(id: string): Promise<SessionRow | undefined>;
  /** Sessions that have content, most recently created first. */
  listSessions(filter: Page & Scope): Promise<SessionRow[]>;
  /** Every session, in the order of ids. */
  scanSessions(afterId: string, limit: number): Promise<SessionRow[]>;
  /** Takes the lease under a new epoch if it is free, expired or this holder's own. A seed creates the session. */
  claim(session: string | SessionSeed, holder: string, leaseMs: number): Promise<SessionRow | undefined>;
  /** Ends the leases of a holder that is known to be gone. */
  expire(holder: string): Promise<void>;
  /** Of these runs, those that are stored as running, each with the holder of its lease unless that has run out. */
  holdersOfRuns(ids: readonly string[]): Promise<RunHolder[]>;
  /** Those whose name starts with `prefix`. */
  holders(prefix?: string): Promise<string[]>;
  /** Has no effect once the row's lease is lost. */
  setTakeovers(row: SessionRow, takeovers: number): Promise<void>;
  /**
   * Work under way that needs an owner: unread messages or an expired lease. With `tag`, what is kept for it. Timers
   * that have come join the queue. `withinMs` leaves out what came due before that.
   */
  due(limit: number, tag?: string, withinMs?: number): Promise<string[]>;
  /** Sessions that will be due soon. Of those that are within 50 ms of each other, one may stand for all. */
  upcoming(withinMs: number): Promise<{ id: string; inMs: number }[]>;
  /** Takes the leases of the first in the queue: by priority, then each tenant in turn, then each of its users. */
  claimQueued(limit: number, holder: string, leaseMs: number, terms?: QueueTerms): Promise<QueuedRow[]>;

  /** One transaction, one result for each append. Sending the same appends again is harmless. */
  append(appends: readonly Append[]): Promise<AppendResult[]>;
  /** How many calls of `append` are worth having under way at once. */
  readonly parallelAppends: number;
  /** It may give fewer than `limit` although there are more. */
  readRecords(session: string, afterSeq: number, limit: number): Promise<JournalRecord[]>;
  readSnapshot(session: string, version: string): Promise<Snapshot | undefined>;

  /** Returns the message's position, or nothing if a condition of the message failed. */
  post(message: InboxEntry, seed?: SessionSeed): Promise<number | undefined>;
  readInbox(session: string, afterPosition: number): Promise<{ position: number; payload: Bytes }[]>;
  /** This holder's sessions that have unread messages. */
  withUnread(holder: string): Promise<string[]>;

  /** Newest first. */
  listRuns(filter: RunFilter): Promise<StoredRun[]>;
  /** Open waits, newest first; by `id`, a closed one too. */
  listWaits(filter: WaitFilter): Promise<StoredWait[]>;
  /** For rows that were read by other means: gives them the views that have been archived. */
  withViews<Row extends StoredRun | StoredWait>(rows: Row[]): Promise<Row[]>;

  /** The ledger's entries, newest first. */
  listEffects(filter: EffectFilter): Promise<StoredEffect[]>;
  readEffectKeys(ids: readonly string[]): Promise<StoredKey[]>;
  /** Frees the `once` keys that the effect holds. Returns whether it held any. */
  releaseEffect(id: string): Promise<boolean>;

  close(): Promise<void>;
}
