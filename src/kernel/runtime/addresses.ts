import { randomFillSync } from 'node:crypto';
import type { User } from '../../base/identity.ts';
import type { Keyring, UserKey } from '../journal/keyring.ts';
import type { Scope, SessionSeed } from '../journal/store.ts';
import type { Run } from './run.ts';
import { identityOf } from './views.ts';

export type SessionLabel = { session: string; user: Run['user'] };

export const labelPlace = (sessionId: string): string => `label/${sessionId}`;

const randomness = Buffer.alloc(4096);
let used = randomness.length;

export function randomHex(bytes: number): string {
  if (used + bytes > randomness.length) {
    randomFillSync(randomness);
    used = 0;
  }
  return randomness.toString('hex', used, (used += bytes));
}

/** The pseudonyms under which users, sessions and runs are stored. Each includes its owner, so none can be shared. */
export class Addresses {
  readonly #keyring: Keyring;

  constructor(keyring: Keyring) {
    this.#keyring = keyring;
  }

  owner({ tenant, id }: User): string {
    return this.#keyring.pseudonym('user', tenant, id);
  }

  tenant(tenant: string | undefined): string {
    return this.#keyring.pseudonym('tenant', tenant).slice(0, 16);
  }

  /** The same for every user's session of this name. */
  name(session: string): string {
    return this.#keyring.pseudonym('name', session);
  }

  session({ tenant, id }: User, session: string): string {
    return this.#keyring.pseudonym('session', tenant, id, session);
  }

  /** The same key gives the same id, so the table of runs is also the table of keys. */
  run({ tenant, id }: User, idempotencyKey: string | undefined): string {
    const hex =
      idempotencyKey === undefined ? randomHex(12) : this.#keyring.pseudonym('run', tenant, id, idempotencyKey);
    return `run_${hex.slice(0, 24)}`;
  }

  scope({ user, tenant }: { user?: User; tenant?: string }): Scope {
    return { owner: user && this.owner(user), tenant: tenant === undefined ? undefined : this.tenant(tenant) };
  }

  /** What a run starts passes that run's `keyId`. Or a process that slept through an erasure would make a new key. */
  async seed(
    user: User,
    session: string,
    id = this.session(user, session),
    keyId?: string,
  ): Promise<{ seed: SessionSeed; key: UserKey }> {
    const owner = this.owner(user);
    const key = await (keyId === undefined ? this.#keyring.keyOfOwner(owner) : this.#keyring.keyById(keyId));
    const label = key.seal(labelPlace(id), JSON.stringify({ session, user: identityOf(user) } satisfies SessionLabel));
    return {
      key,
      seed: { id, owner, tenant: this.tenant(user.tenant), keyId: key.id, nameId: this.name(session), label },
    };
  }
}
