// What the nodes of a fleet share. It names no client, so that the package's types do not need those of ioredis.
import type { SharedRate } from '../../base/resilience/rate.ts';
import type { UserKey } from '../../kernel/journal/keyring.ts';
import type { SessionRow } from '../../kernel/journal/store.ts';

/** One try at one answer, and how much of it has been written, or read. */
export type Place = { draft: string; chars: number };

/** `text` leads up to `place`. It comes after record `seq` of the journal. With no `text`, the answer is whole. */
export type Piece = { seq: number; place: Place; text?: string };

/** Reads the answer that a run is writing on another node. */
export interface LiveTextReader {
  read(
    row: SessionRow,
    runId: string,
    asked: { reader: string; place?: Place },
    patienceMs: number,
  ): Promise<Piece | undefined>;
}

export type Fleet = {
  /** Sealed values that expire. */
  redis: {
    name(kind: string, ...parts: (string | undefined)[]): string;
    keep(name: string, key: UserKey, content: string, lifetimeMs: number): Promise<void>;
    recall(name: string, key: UserKey): Promise<Buffer | undefined>;
  };
  liveText: LiveTextReader;
  sharedRate(...parts: (string | undefined)[]): SharedRate;
};
