// Bearer tokens: this store's own, and an outside issuer's.
import { decodeJwt, errors, type JWTPayload, jwtVerify, type JWTVerifyGetKey, SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { checkUser, isLocal } from '../../../base/identity.ts';
import { type Duration, toMs } from '../../../base/units.ts';
import { checkName } from '../../../kernel/api/tasks.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import type { Host } from '../../../kernel/plugin/plugin.ts';
import type { Caller } from '../api.ts';
import { ALGORITHMS, type AuthSettings } from '../config.ts';
import { callerOf, invalidToken } from './claims.ts';
import { issuerKeys } from './issuer.ts';

const OWN_NAME = 'longrein';
const CLOCK_SKEW_SECONDS = 5;
/** Checking a signature costs more than a step of a run. */
const TRUSTED_MS = 60_000;

type Verified = { caller: Caller; untilMs: number };

export class Tokens {
  /** Whether this server takes what `issue` makes. */
  readonly takesOwn: boolean;
  readonly #host: Host;
  readonly #auth: AuthSettings;
  readonly #secret: Uint8Array;
  readonly #issuerKeys: JWTVerifyGetKey | undefined;
  readonly #verified = new LRUCache<string, Verified>({ max: 2000 });

  constructor(host: Host, auth: AuthSettings) {
    const { keyring } = host.journal;
    this.#host = host;
    this.#auth = auth;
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
    return new SignJWT({ sub: id, iss: OWN_NAME, aud: OWN_NAME, roles, tenant, session, claims })
      .setProtectedHeader({ alg: 'HS256', typ: 'JWT' })
      .setIssuedAt(new Date(nowMs))
      .setExpirationTime(Math.ceil((nowMs + lifeMs) / 1000))
      .sign(this.#secret);
  }

  async verify(token: string): Promise<Caller> {
    const nowMs = this.#host.journal.clock.nowMs();
    const known = this.#verified.get(token);
    if (known && nowMs < known.untilMs) return known.caller;
    try {
      const { caller, exp = 0 } = await this.#check(token, new Date(nowMs));
      this.#verified.set(token, { caller, untilMs: Math.min(exp * 1000, nowMs + TRUSTED_MS) });
      return caller;
    } catch (error) {
      if (error instanceof HttpError) throw error;
      throw invalidToken(error instanceof errors.JWTExpired ? 'it has expired' : messageOf(error).slice(0, 200));
    }
  }

  async #check(token: string, currentDate: Date): Promise<{ caller: Caller; exp?: number }> {
    const { issuer, audience, algorithms = [...ALGORITHMS], claims } = this.#auth;
    const always = { currentDate, requiredClaims: ['exp'] };
    if (!this.#issuerKeys || (this.takesOwn && decodeJwt(token).iss === OWN_NAME)) {
      const own = { ...always, issuer: OWN_NAME, audience: OWN_NAME, algorithms: ['HS256'] };
      const { payload } = await jwtVerify<JWTPayload & { claims?: object }>(token, this.#secret, own);
      return { caller: { ...callerOf(payload), claims: payload.claims }, exp: payload.exp };
    }
    const theirs = { ...always, issuer, audience, algorithms, clockTolerance: CLOCK_SKEW_SECONDS };
    const { payload } = await jwtVerify(token, this.#issuerKeys, theirs);
    const caller = { ...callerOf(payload, claims), claims: payload };
    if (isLocal(caller)) throw invalidToken('the user "local" stands for the operator\'s own runs');
    return { caller, exp: payload.exp };
  }
}
