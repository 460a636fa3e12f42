// Bearer tokens: this store's own, and an outside issuer's.
import { randomUUID } from 'node:crypto';
import { decodeJwt, errors, type JWTPayload, jwtVerify, type JWTVerifyGetKey, SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { checkUser, isLocal, type User } from '../../../base/identity.ts';
import { type Duration, toMs } from '../../../base/units.ts';
import { checkName } from '../../../kernel/api/tasks.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import type { Host } from '../../../kernel/plugin/plugin.ts';
import type { Actor } from '../../../kernel/runtime/audit-entry.ts';
import { recordAudit } from '../../../kernel/runtime/trail.ts';
import type { Revocations } from '../../../plugins/revocations/revocations.ts';
import type { Caller } from '../api.ts';
import { ALGORITHMS, type AuthSettings } from '../config.ts';
import { callerOf, invalidToken } from './claims.ts';
import { issuerKeys } from './issuer.ts';

const OWN_NAME = 'longrein';
const CLOCK_SKEW_SECONDS = 5;
/** Checking a signature costs more than a step of a run. */
const TRUSTED_MS = 60_000;

type Verified = { caller: Caller; owner: string; issuedAtMs: number; expiresAtMs: number; untilMs: number };

export class Tokens {
  /** Whether this server takes what `issue` makes. */
  readonly takesOwn: boolean;
  readonly #host: Host;
  readonly #auth: AuthSettings;
  readonly #revocations: Revocations;
  readonly #secret: Uint8Array;
  readonly #issuerKeys: JWTVerifyGetKey | undefined;
  readonly #verified = new LRUCache<string, Verified>({ max: 2000 });

  constructor(host: Host, auth: AuthSettings, revocations: Revocations) {
    const { keyring } = host.journal;
    this.#host = host;
    this.#auth = auth;
    this.#revocations = revocations;
    this.takesOwn = auth.localTokens ?? auth.issuer === undefined;
    // From the store's own secret, so that every node of a fleet takes the same tokens.
    this.#secret = Buffer.from(keyring.pseudonym('token-key', '1') + keyring.pseudonym('token-key', '2'), 'hex');
    this.#issuerKeys = auth.issuer ? issuerKeys(auth.issuer, auth.jwksUrl, host.runtime.services.log) : undefined;
  }

  async issue(caller: Caller, { expires = '12h' }: { expires?: Duration } = {}): Promise<string> {
    const { id, roles, tenant, claims } = checkUser(caller);
    const session = caller.session === undefined ? undefined : checkName(caller.session, 'session');
    const lifeMs = toMs(expires) ?? 0;
    if (lifeMs < 1000 || lifeMs === Infinity)
      throw new LongreinError('invalid_options', '`expires` is not a second or more.', "Give its unit, as in '12h'.");
    if (!this.takesOwn) {
      const problem = `This config takes the tokens of ${this.#auth.issuer} only.`;
      throw new LongreinError('invalid_config', problem, 'Set `auth.localTokens` (`local_tokens` in YAML) to true.');
    }
    const nowMs = this.#host.journal.clock.nowMs();
    const { runtime } = this.#host;
    const issuedAtMs = await runtime.operate(() => this.#revocations.nextMomentOf(runtime.addresses.owner(caller)));
    return new SignJWT({ sub: id, iss: OWN_NAME, aud: OWN_NAME, roles, tenant, session, claims })
      .setProtectedHeader({ alg: 'HS256', typ: 'JWT' })
      .setJti(randomUUID())
      .setIssuedAt(issuedAtMs / 1000)
      .setExpirationTime(Math.ceil((nowMs + lifeMs) / 1000))
      .sign(this.#secret);
  }

  async verify(token: string): Promise<Caller> {
    const { caller, owner, issuedAtMs } = await this.#read(token);
    if (await this.#host.runtime.operate(() => this.#revocations.isRevoked(token, owner, issuedAtMs)))
      throw invalidToken('it has been revoked');
    return caller;
  }

  /** Whose token it is, whether or not it has been revoked. */
  async holderOf(token: string): Promise<Caller> {
    return (await this.#read(token)).caller;
  }

  async revoke(which: { token?: string; user?: User }, who: Actor): Promise<void> {
    const { token, user } = which ?? {};
    if ((token === undefined) === (user === undefined))
      throw new LongreinError('invalid_options', 'It is not clear what to revoke.', 'Give either `token` or `user`.');
    const { runtime } = this.#host;
    const known = token === undefined ? undefined : await this.#read(token);
    const owner = known?.owner ?? runtime.addresses.owner(checkUser(user));
    await runtime.operate(async () => {
      await (known ? this.#revocations.revokeToken(token!, known.expiresAtMs) : this.#revocations.revokeOwner(owner));
      const entry = { who, action: 'token.revoke', object: owner, verdict: 'done', reason: known ? 'one' : 'all' };
      await recordAudit(runtime.services, entry);
    });
  }

  async #read(token: string): Promise<Verified> {
    const nowMs = this.#host.journal.clock.nowMs();
    const known = this.#verified.get(token);
    if (known && nowMs < known.untilMs) return known;
    try {
      const { caller, payload } = await this.#check(token, new Date(nowMs));
      const [issuedAtMs, expiresAtMs] = [Math.round((payload.iat ?? 0) * 1000), payload.exp! * 1000];
      const owner = this.#host.runtime.addresses.owner(caller);
      const verified = { caller, owner, issuedAtMs, expiresAtMs, untilMs: Math.min(expiresAtMs, nowMs + TRUSTED_MS) };
      this.#verified.set(token, verified);
      return verified;
    } catch (error) {
      if (error instanceof HttpError) throw error;
      throw invalidToken(error instanceof errors.JWTExpired ? 'it has expired' : messageOf(error).slice(0, 200));
    }
  }

  async #check(token: string, currentDate: Date): Promise<{ caller: Caller; payload: JWTPayload }> {
    const { issuer, audience, algorithms = [...ALGORITHMS], claims } = this.#auth;
    const always = { currentDate, requiredClaims: ['exp'] };
    if (!this.#issuerKeys || (this.takesOwn && decodeJwt(token).iss === OWN_NAME)) {
      const own = { ...always, issuer: OWN_NAME, audience: OWN_NAME, algorithms: ['HS256'] };
      const { payload } = await jwtVerify<JWTPayload & { claims?: object }>(token, this.#secret, own);
      return { caller: { ...callerOf(payload), claims: payload.claims }, payload };
    }
    const theirs = { ...always, issuer, audience, algorithms, clockTolerance: CLOCK_SKEW_SECONDS };
    const { payload } = await jwtVerify(token, this.#issuerKeys, theirs);
    const caller = { ...callerOf(payload, claims), claims: payload };
    if (isLocal(caller)) throw invalidToken('the user "local" stands for the operator\'s own runs');
    return { caller, payload };
  }
}
