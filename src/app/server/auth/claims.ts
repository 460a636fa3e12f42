// From a verified token's claims to a caller.
import { isRecord } from '../../../base/json.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import type { Caller } from '../api.ts';
import type { AuthSettings } from '../config.ts';

type Claims = Record<string, unknown>;

export const invalidToken = (why: string, hint = 'Sign in again, and send the new token.'): HttpError =>
  new HttpError(401, 'invalid_token', `The token was refused: ${why}.`, hint, {
    'www-authenticate': 'Bearer error="invalid_token"',
  });

/** A name may itself hold dots, as `https://example.com/roles` does. */
function claimAt(claims: Claims, path: string): unknown {
  if (Object.hasOwn(claims, path)) return claims[path];
  const step = (value: unknown, key: string) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined);
  return path.split('.').reduce(step, claims);
}

export function callerOf(claims: Claims, mapping: AuthSettings['claims'] = {}): Caller {
  /** A claim that the config names must be there: without its tenant, a user would join all others who have none. */
  function nameAt(path: string, isRequired: boolean): string | undefined {
    const value = claimAt(claims, path) ?? undefined;
    if ((typeof value === 'string' && value !== '') || Number.isSafeInteger(value)) return String(value as string);
    if (value === undefined && !isRequired) return undefined;
    throw invalidToken(`its claim "${path}" is missing or is not a name`, 'See `auth.claims` in the config.');
  }
  const roles = claimAt(claims, mapping.roles ?? 'roles');
  const listed: unknown[] = typeof roles === 'string' ? roles.split(' ') : Array.isArray(roles) ? roles : [];
  return {
    id: nameAt(mapping.user ?? 'sub', true)!,
    tenant: nameAt(mapping.tenant ?? 'tenant', mapping.tenant !== undefined),
    session: nameAt(mapping.session ?? 'session', false),
    roles: listed.filter((role): role is string => typeof role === 'string' && role !== ''),
  };
}
