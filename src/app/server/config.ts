// The config's `auth` and `server` keys.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { rate } from '../../models/config.ts';

export type AuthConfig = z.input<typeof authSchema>;

export type ServerConfig = z.input<typeof serverSchema>;

// prettier-ignore
export const ALGORITHMS = [
  'RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA', 'Ed25519',
] as const;

/** Whoever can change keys in transit can sign in as anybody. */
export function isSafeKeyUrl(value: unknown): value is string {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  return (
    url?.protocol === 'https:' || (url?.protocol === 'http:' && /^(localhost|127\.0\.0\.1|\[::1\])$/.test(url.hostname))
  );
}

const claim = field.name.optional();

export const authSchema = z.strictObject({
  /** An OpenID Connect issuer. Its keys are discovered, unless `jwksUrl` names them. */
  issuer: field.name.optional(),
  /** What a token's `aud` must hold. Required with `issuer`. */
  audience: field.listOf(field.name).optional(),
  /** The issuer's keys. Discovered by default. They are fetched every ten minutes, and when a token names a new one. */
  jwksUrl: field.readAs('an https:// URL', (value) => (isSafeKeyUrl(value) ? value : undefined)).optional(),
  /** By default every asymmetric one. */
  algorithms: field
    .listOf(field.readAs(`one of ${ALGORITHMS.join(', ')}`, (value) => ALGORITHMS.find((each) => each === value)))
    .optional(),
  /** Claim names or dotted paths. By default `sub`, `roles`, `tenant` and `session`. */
  claims: z
    .strictObject({
      /** `sub` by default. */
      user: claim,
      /** `roles` by default. */
      roles: claim,
      /** `tenant` by default. Once it is named, a token without it is refused. */
      tenant: claim,
      /** Confines a token to one session. `session` by default. */
      session: claim,
    })
    .optional(),
  /** Whether the tokens of `longrein token` are taken. By default only where there is no `issuer`. */
  localTokens: field.flag.optional(),
});

const origin = field.readAs("an origin such as 'https://app.example.com'", (value) => {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  return url && url.href === `${url.origin}/` ? url.origin : undefined;
});
const off = z.literal(false);

export const serverSchema = z.strictObject({
  /** Requests of each user, on each server or, with `redis`, on all together. `'1200/minute'` by default. */
  rateLimit: field.oneOf([off, rate], (value) => (value === false ? off : rate)).optional(),
  /** The largest request body. 4 MB by default. */
  bodyBytes: field.count.optional(),
  /**
   * Runs and streams that one server has in progress. 10,000 by default. One user can take nine tenths of it, and of
   * `queue`.
   */
  concurrency: field.count.optional(),
  /** Queued runs in the store. 10,000 by default. */
  queue: field.count.optional(),
  /** How long a stopping server lets its runs go on before it hands them back. `'10s'` by default. */
  drain: field.durationMs.optional(),
  /** The origins whose pages may call the API. None by default. */
  cors: field.listOf(origin).optional(),
});

export type AuthSettings = z.output<typeof authSchema>;
export type ServerSettings = z.output<typeof serverSchema>;

export const serverKeys = {
  /** Who may sign in over HTTP. By default, holders of a `longrein token`. */
  auth: authSchema.optional(),
  /** The limits of the HTTP API, and the origins that may call it. */
  server: serverSchema.optional(),
};
