import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { LongreinError } from '../errors.ts';
import { seal, unseal } from './cipher.ts';
import type { Bytes, KeyRow, Store } from './store.ts';

export const KEY_BYTES = 32;
const SYSTEM_KEYS = 'system-keys';
const CACHED_KEYS = 10_000;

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
  readonly #master: KeyObject;
  readonly #store: Store;
  readonly #byOwner = new LRUCache<string, UserKey>({ max: CACHED_KEYS });
  readonly #byId = new LRUCache<string, UserKey>({ max: CACHED_KEYS });

  /** `masterKey` is told whether the store is new, since only then may it make a key. */
  static async open(store: Store, masterKey: (storeIsNew: boolean) => Bytes): Promise<Keyring> {
    let wrapped = await store.readSetting(SYSTEM_KEYS);
    const master = createSecretKey(masterKey(!wrapped));
    wrapped ??= await store.initSetting(SYSTEM_KEYS, seal(master, SYSTEM_KEYS, randomBytes(3 * KEY_BYTES)));
    const systemKeys = unseal(master, SYSTEM_KEYS, wrapped);
    if (!systemKeys) {
      throw new LongreinError(
        'wrong_key',
        'The master key does not open this store.',
        'Set `key` or LONGREIN_KEY to the key that the store was created with, or use another store.',
      );
    }
    return new Keyring(store, master, systemKeys);
  }

  private constructor(store: Store, master: KeyObject, systemKeys: Buffer) {
    const part = (index: number): Buffer => systemKeys.subarray(index * KEY_BYTES, (index + 1) * KEY_BYTES);
    this.#store = store;
    this.#master = master;
    this.chainKey = createSecretKey(part(0));
    this.#indexKey = createSecretKey(part(1));
    this.signingSeed = part(2);
  }

  /** A stable name for `parts` that tells nothing about them. */
  pseudonym(...parts: (string | undefined)[]): string {
    return createHmac('sha256', this.#indexKey).update(JSON.stringify(parts)).digest('hex').slice(0, 32);
  }

  /** Makes the key on first use. */
  async keyOfOwner(owner: string): Promise<UserKey> {
    const cached = this.#byOwner.get(owner);
    if (cached) return cached;
    const row = (await this.#store.readKey({ owner })) ?? (await this.#store.initKey(owner, this.#newKey()));
    const key = this.#unwrap(row);
    this.#byOwner.set(owner, key);
    return key;
  }

  async keyById(id: string): Promise<UserKey> {
    const cached = this.#byId.get(id);
    if (cached) return cached;
    const row = await this.#store.readKey({ id });
    if (!row) throw corrupt(`The key ${id}`);
    return this.#unwrap(row);
  }

  #newKey(): KeyRow {
    const id = randomBytes(12).toString('hex');
    return { id, wrapped: seal(this.#master, `key/${id}`, randomBytes(KEY_BYTES)) };
  }

  #unwrap({ id, wrapped }: KeyRow): UserKey {
    const bytes = unseal(this.#master, `key/${id}`, wrapped);
    if (!bytes) throw corrupt(`The key ${id}`);
    const key = new UserKey(id, bytes);
    this.#byId.set(id, key);
    return key;
  }
}
