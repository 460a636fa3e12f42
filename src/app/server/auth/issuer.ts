// An outside issuer's signing keys.
import { createRemoteJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import { messageOf } from '../../../base/errors.ts';
import type { Log } from '../../../base/log.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import { isSafeKeyUrl } from '../config.ts';

const TIMEOUT_MS = 5000;
/** A token with an unknown key has the keys fetched again, but no more often than this. */
const REFETCH_MS = 1000;

async function discover(issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), redirect: 'error' });
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  const found = (await response.json()) as { issuer?: string; jwks_uri?: string };
  if (found.issuer !== issuer)
    throw new Error(`It calls itself "${found.issuer}". Put exactly that in \`auth.issuer\`.`);
  if (!isSafeKeyUrl(found.jwks_uri)) throw new Error('Its `jwks_uri` is not an https:// URL.');
  return found.jwks_uri;
}

export function issuerKeys(issuer: string, jwksUrl: string | undefined, log: Log): JWTVerifyGetKey {
  let keys: Promise<JWTVerifyGetKey> | undefined;
  async function open(): Promise<JWTVerifyGetKey> {
    const url = jwksUrl ?? (await discover(issuer));
    return createRemoteJWKSet(new URL(url), { timeoutDuration: TIMEOUT_MS, cooldownDuration: REFETCH_MS });
  }
  return async (header, token) => {
    try {
      keys ??= open().catch((error: unknown) => {
        setTimeout(() => (keys = undefined), REFETCH_MS).unref();
        throw error;
      });
      return await (
        await keys
      )(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      const message = `The keys of ${issuer} cannot be had: ${messageOf(error)}`;
      log({ level: 'error', code: 'issuer_unavailable', alert: true, message });
      const hint = "Try again in a moment. The cause is in the server's log.";
      throw new HttpError(503, 'issuer_unavailable', 'The token cannot be checked now.', hint);
    }
  };
}
