// The store's side of the effect ledger. Like all else there, it is pseudonyms and sealed bytes.

/** A `skipped` call lost the race for a key, and never ran. */
export type EffectOutcome = 'running' | 'unknown' | 'succeeded' | 'failed' | 'skipped';

export type EffectRow = {
  id: string;
  tool: string;
  outcome: EffectOutcome;
  createdAtMs: number;
  changedAtMs: number;
  deadlineMs: number;
  /** The session at the top of the delegation, and its turn. */
  family: string;
  turn: string;
  /** Equal for the same write in one family. */
  sameness: string | null;
  /** The open wait in which a person is asked for the outcome. */
  waitId: string | null;
  /** Without free text. `words` is the same with it, if there is any, until the session is deleted. */
  view: Uint8Array;
  words: Uint8Array | null;
};

/** How a call ended, if that is all that has changed since its row was written. */
export type EffectEnd = Pick<EffectRow, 'id' | 'outcome' | 'changedAtMs'>;

/** Erasure and retention leave no `keyId`, and nothing sealed. */
export type StoredEffect = Omit<EffectRow, 'family' | 'turn' | 'sameness' | 'view'> & {
  session: string | null;
  owner: string | null;
  keyId: string | null;
  turn: string | null;
  view: Uint8Array | null;
  releasedAtMs: number | null;
};

export type KeyChange = { id: string; effect: string } & (
  | /** Takes the key if it is free and has not been taken since it was read. The append succeeds either way. */
    { generation: number; ofTurn?: true }
  /** If the effect holds the key, says when it is free. Null is never. */
  | { freeInMs: number | null }
);

export type StoredKey = { id: string; effect: string; generation: number; freeInMs: number | null };

export type RebuiltKey = { id: string; effect: string; generation: number; ofTurn?: true; freeAtMs: number | null };

export type EffectFilter = {
  limit: number;
  before?: string;
  id?: string;
  owner?: string;
  tenant?: string;
  tool?: string;
  sinceMs?: number;
  untilMs?: number;
  /** Only the successes of this write, the last first: those of the family's children, and with `root` that session's. */
  same?: { sameness: string; root?: string };
  /** Only those of this family for which a person is being asked. */
  unknownIn?: string;
};
