import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Clock, steadyMs, systemClock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { sameBytes } from './chain.ts';
import { seal, unseal } from './cipher.ts';
import { type Bytes, type KeyRow, NO_KEY, type Store } from './store.ts';
import {
  KEY_BYTES,
  type MasterKeys,
  newSystemKeys,
  openSystemKeys,
  SYSTEM_KEYS,
  type SystemKeys,
} from './system-keys.ts';

/** A setting that changes whenever a user's key is destroyed. */
export const LAST_ERASURE = 'last-erasure';
/** A process gives out cached keys for this long without asking the store. Erasure and rotation wait it out. */
export const KEYS_TRUSTED_MS = 500;
const CACHED_KEYS = 10_000;

type Source = { store: Store; masterKeys: MasterKeys; clock: Clock };

export const keyPlace = (id: string): string => `key/${id}`;

async function readKeySettings(store: Store): Promise<[Bytes | undefined, string | undefined]> {
  const [wrapped, lastErasure] = await Promise.all([store.readSetting(SYSTEM_KEYS), store.readSetting(LAST_ERASURE)]);
  return [wrapped, lastErasure?.join()];
}

export const erased = (): LongreinError =>
  new LongreinError(
    'user_erased',
    "The user's data has been erased, or is being erased.",
    'Try again in a moment. If an erasure was interrupted, run it again or start a worker.',
  );

export const corrupt = (what: string): LongreinError =>
  new LongreinError(
    'store_corrupt',
    `${what} does not verify: it was changed or damaged after it was written.`,
    'Check the whole store with `harness.audit.verify()`, and restore it from a backup.',
  );

/** One user's key. Destroying its row makes all that it sealed unreadable. */
export class UserKey {
  readonly id: string;
  readonly #key: KeyObject;

  constructor(id: string, key: Bytes) {
    this.id = id;
    this.#key = createSecretKey(key);
  }

  seal(place: string, content: Bytes | string): Buffer {
    return seal(this.#key, place, content);
  }

  unseal(place: string, sealed: Bytes): Buffer {
    const plain = unseal(this.#key, place, sealed);
    if (!plain) throw corrupt(`The stored item ${place}`);
    return plain;
  }

  /** For what is only a copy, and may be passed over. */
  tryUnseal(place: string, sealed: Bytes): Buffer | undefined {
    return unseal(this.#key, place, sealed);
  }

  /** The type is the caller's word: only Longrein can have sealed these bytes, for this place. */
  unsealJson<T>(place: string, sealed: Bytes): T {
    return JSON.parse(this.unseal(place, sealed).toString()) as T;
  }
}

/** The keys that the master key wraps: one each for the chain, for pseudonyms and for signing, and one per user. */
export class Keyring {
  readonly chainKey: KeyObject;
  /** The seed of the Ed25519 key that signs checkpoints. */
  readonly signingSeed: Bytes;
  readonly #indexKey: KeyObject;
  readonly #source: Source;
  readonly #byOwner = new LRUCache<string, UserKey>({ max: CACHED_KEYS });
  readonly #byId = new LRUCache<string, UserKey>({ max: CACHED_KEYS });
  readonly #erasureListeners: (() => void)[] = [];
  #system: SystemKeys;
  #lastErasure: string | undefined;
  #checkedAtMs: number;
  #checking: Promise<void> | undefined;

  static async open(store: Store, masterKeys: MasterKeys, clock: Clock = systemClock): Promise<Keyring> {
    const atMs = steadyMs(clock);
    const [stored, lastErasure] = await readKeySettings(store);
    const masters = [masterKeys(!stored)].flat();
    const wrapped = stored ?? (await store.initSetting(SYSTEM_KEYS, newSystemKeys(masters)));
    return new Keyring({ store, masterKeys, clock }, openSystemKeys(wrapped, masters), lastErasure, atMs);
  }

  private constructor(source: Source, system: SystemKeys, lastErasure: string | undefined, atMs: number) {
    const part = (index: number): Buffer => system.secrets.subarray(index * KEY_BYTES, (index + 1) * KEY_BYTES);
    this.#source = source;
    this.#system = system;
    this.#lastErasure = lastErasure;
    this.#checkedAtMs = atMs;
    this.chainKey = createSecretKey(part(0));
    this.#indexKey = createSecretKey(part(1));
    this.signingSeed = part(2);
  }

  /** A stable name for `parts` that tells nothing about them. */
  pseudonym(...parts: (string | undefined)[]): string {
    return createHmac('sha256', this.#indexKey).update(JSON.stringify(parts)).digest('hex').slice(0, 32);
  }

  /** `forget` must drop all users' data from a cache. It is called before a key is next given out after any erasure. */
  onErasure(forget: () => void): void {
    this.#erasureListeners.push(forget);
  }

  /** Makes the key on first use. */
  async keyOfOwner(owner: string): Promise<UserKey> {
    if (this.#isStale()) await this.#check();
    const cached = this.#byOwner.get(owner);
    if (cached) return cached;
    const { store } = this.#source;
    const lastErasure = this.#lastErasure;
    const row = (await store.readKey({ owner })) ?? (await store.initKey(owner, this.#newKey(), this.#system.wrapped));
    if (!row) return this.refresh().then(() => this.keyOfOwner(owner));
    const key = await this.#unwrap(row);
    if (lastErasure !== this.#lastErasure) return this.keyOfOwner(owner);
    this.#byOwner.set(owner, key);
    this.#byId.set(key.id, key);
    return key;
  }

  async keyById(id: string): Promise<UserKey> {
    if (this.#isStale()) await this.#check();
    const cached = this.#byId.get(id);
    if (cached) return cached;
    const lastErasure = this.#lastErasure;
    const row = await this.#source.store.readKey({ id });
    if (!row) throw id === NO_KEY ? erased() : corrupt(`The key ${id}`);
    const key = await this.#unwrap(row);
    if (lastErasure !== this.#lastErasure) return this.keyById(id);
    this.#byId.set(id, key);
    return key;
  }

  /** Learns now of erasures and of a new master key. */
  async refresh(): Promise<SystemKeys> {
    await this.#checking;
    await this.#check();
    return this.#system;
  }

  #isStale(): boolean {
    return steadyMs(this.#source.clock) - this.#checkedAtMs >= KEYS_TRUSTED_MS;
  }

  #check(): Promise<void> {
    return (this.#checking ??= this.#readChanges().finally(() => (this.#checking = undefined)));
  }

  async #readChanges(): Promise<void> {
    const { store, masterKeys, clock } = this.#source;
    const atMs = steadyMs(clock);
    const [wrapped, lastErasure] = await readKeySettings(store);
    if (lastErasure !== this.#lastErasure) {
      this.#lastErasure = lastErasure;
      this.#byOwner.clear();
      this.#byId.clear();
      for (const forget of this.#erasureListeners) forget();
    }
    if (!wrapped) throw corrupt("The store's own key");
    if (!sameBytes(wrapped, this.#system.wrapped)) this.#system = openSystemKeys(wrapped, [masterKeys(false)].flat());
    this.#checkedAtMs = atMs;
  }

  #newKey(): KeyRow {
    const id = randomBytes(12).toString('hex');
    return { id, wrapped: seal(this.#system.master, keyPlace(id), randomBytes(KEY_BYTES)) };
  }

  async #unwrap({ id, wrapped }: KeyRow): Promise<UserKey> {
    if (wrapped.length === 0) throw erased();
    const open = ({ master, outgoing }: SystemKeys): Buffer | undefined =>
      unseal(master, keyPlace(id), wrapped) ?? (outgoing && unseal(outgoing, keyPlace(id), wrapped));
    const bytes = open(this.#system) ?? open(await this.refresh());
    if (!bytes) throw corrupt(`The key ${id}`);
    return new UserKey(id, bytes);
  }
}
