// The config's `auth` and `server` keys.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { rate } from '../../models/config.ts';
import type { Duration } from '../../base/units.ts';

export type AuthConfig = {
  /** An OpenID Connect issuer. Its keys are discovered, unless `jwksUrl` names them. */
  issuer?: string;
  /** What a token's `aud` must hold. Required with `issuer`. */
  audience?: string | readonly string[];
  /** The issuer's keys. Discovered by default. */
  jwksUrl?: string;
  /** By default every asymmetric one. */
  algorithms?: readonly (typeof ALGORITHMS)[number][];
  /** Claim names or dotted paths. By default `sub`, `roles`, `tenant` and `session`. */
  claims?: {
    /** `sub` by default. */
    user?: string;
    /** `roles` by default. */
    roles?: string;
    /** `tenant` by default. Once it is named, a token without it is refused. */
    tenant?: string;
    /** Confines a token to one session. `session` by default. */
    session?: string;
  };
  /** Whether the tokens of `longrein token` are taken. By default only where there is no `issuer`. */
  localTokens?: boolean;
};

export type ServerConfig = {
  /** Requests of each user, on each server or, with `redis`, on all together. `'1200/minute'` by default. */
  rateLimit?: string | false;
  /** The largest request body. 4 MB by default. */
  bodyBytes?: number;
  /** Runs and streams that one server has in progress. 10,000 by default. */
  concurrency?: number;
  /** Queued runs in the store. 10,000 by default. */
  queue?: number;
  /** How long a stopping server lets its runs go on before it hands them back. `'10s'` by default. */
  drain?: Duration;
  /** The origins whose pages may call the API. None by default. */
  cors?: string | readonly string[];
};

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
  issuer: field.name.optional(),
  audience: field.listOf(field.name).optional(),
  jwksUrl: field.readAs('an https:// URL', (value) => (isSafeKeyUrl(value) ? value : undefined)).optional(),
  algorithms: field
    .listOf(field.readAs(`one of ${ALGORITHMS.join(', ')}`, (value) => ALGORITHMS.find((each) => each === value)))
    .optional(),
  claims: z.strictObject({ user: claim, roles: claim, tenant: claim, session: claim }).optional(),
  localTokens: field.flag.optional(),
});

const origin = field.readAs("an origin such as 'https://app.example.com'", (value) => {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  return url && url.href === `${url.origin}/` ? url.origin : undefined;
});
const off = z.literal(false);

export const serverSchema = z.strictObject({
  rateLimit: field.oneOf([off, rate], (value) => (value === false ? off : rate)).optional(),
  bodyBytes: field.count.optional(),
  concurrency: field.count.optional(),
  queue: field.count.optional(),
  drain: field.durationMs.optional(),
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
