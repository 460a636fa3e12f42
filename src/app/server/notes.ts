import { LRUCache } from 'lru-cache';
import type { User } from '../../base/identity.ts';
import type { ServerHost } from './host.ts';

/** What one request leaves for a user's next. With Redis, that one may reach any node. */
export class Notes {
  readonly #host: ServerHost;
  readonly #kind: string;
  readonly #lifetimeMs: number;
  readonly #here: LRUCache<string, string>;

  constructor(host: ServerHost, kind: string, lifetimeMs: number) {
    this.#host = host;
    this.#kind = kind;
    this.#lifetimeMs = lifetimeMs;
    this.#here = new LRUCache({ max: 10_000, ttl: lifetimeMs });
  }

  #idOf({ tenant, id }: User, about: string): string {
    return this.#host.journal.keyring.pseudonym(this.#kind, tenant, id, about);
  }

  async #placeOf(user: User, id: string) {
    const { redis, journal, runtime } = this.#host;
    const owner = runtime.addresses.owner(user);
    return redis && ([redis.name(this.#kind, id), await journal.keyring.keyOfOwner(owner)] as const);
  }

  /** An empty note takes the last one back. */
  async write(user: User, about: string, note: string): Promise<void> {
    const id = this.#idOf(user, about);
    this.#here.set(id, note);
    const place = await this.#placeOf(user, id);
    if (place) void this.#host.redis?.keep(...place, note, this.#lifetimeMs);
  }

  async read(user: User, about: string): Promise<string | undefined> {
    const id = this.#idOf(user, about);
    const place = await this.#placeOf(user, id);
    const shared = place && (await this.#host.redis?.recall(...place));
    return (shared?.toString() ?? this.#here.get(id)) || undefined;
  }
}
