import type { UserKey } from './keyring.ts';
import type { Bytes } from './store.ts';

/** A cache that nodes share. It never throws, and may give an older value than the last, but no forged one. */
export interface Copies {
  name(kind: string, ...parts: string[]): string;
  /** Sealed for the place `name`. Null if there is none, and undefined if the cache cannot be reached. */
  fetch(name: string): Promise<Buffer | null | undefined>;
  recall(name: string, key: UserKey): Promise<Buffer | undefined>;
  keep(name: string, key: UserKey, content: Bytes | string, lifetimeMs: number): Promise<void>;
  drop(name: string): Promise<void>;
}

/** A copy on its way. `sealed` is set when it has come. */
export type ComingCopy = { name: string; sealed?: Buffer | null };

export const COPY_LIFETIME_MS = 600_000;
