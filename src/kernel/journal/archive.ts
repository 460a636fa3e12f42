import type { KeyObject } from 'node:crypto';

/** A bucket or a folder. */
export interface ObjectStore {
  readonly where: string;
  /** Resolves once the object is durable. */
  put(name: string, bytes: Uint8Array): Promise<void>;
  /** Nothing if the object is not there. */
  get(name: string, range?: { start: number; size: number }): Promise<Uint8Array | undefined>;
  delete(name: string): Promise<void>;
}

/** Where idle sessions go, and the key that seals their outlines. */
export type Archive = { objects: ObjectStore; key: KeyObject };
