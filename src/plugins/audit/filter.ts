import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { pointInTime } from '../../kernel/api/times.ts';
import type { Runtime } from '../../kernel/runtime/runtime.ts';
import type { Reading } from './records.ts';

export type AuditFilter = {
  /** Only what is kept in this user's journals. */
  user?: User;
  tenant?: string;
  /** Only what this user did, to anybody's data. */
  actor?: User;
  /** Only records with this text in their action, object or verdict, in any case of letters. */
  words?: string;
  /** `'time'` gives one timeline, newest first. By default the journals come one by one, each oldest first. */
  order?: 'journal' | 'time';
  /** A `Date`, an ISO 8601 date or time with its zone, or an age such as `'24h'`. `until` is left out. */
  since?: Date | string;
  until?: Date | string;
  /** Under this name the store remembers how far the export has got, and the next one goes on from there. */
  cursor?: string;
  /** Goes on with new records, until `signal` aborts or the harness closes. */
  follow?: boolean;
  /** Adds each call's arguments, masked. */
  arguments?: boolean;
  signal?: AbortSignal;
};

/** A misspelt key or an undefined `user` is refused, since ignoring it would export everyone's records. */
export function readingFor({ addresses, services }: Runtime, filter: AuditFilter, viewer: User | undefined): Reading {
  const time = pointInTime(services.clock).optional();
  const schema = z.strictObject({
    user: z.unknown().optional(),
    tenant: field.name.optional(),
    actor: z.unknown().optional(),
    words: field.text.optional(),
    order: z.enum(['journal', 'time']).optional(),
    since: time,
    until: time,
    cursor: field.name.optional(),
    follow: field.flag.optional(),
    arguments: field.flag.optional(),
    signal: z.instanceof(AbortSignal).optional(),
  });
  const { user, tenant, actor, words, since, until, cursor, ...rest } = check(
    schema,
    filter,
    objectSource('filter'),
    'invalid_filter',
  );
  if (until !== undefined && (cursor !== undefined || rest.follow)) {
    const hint = 'Leave `until` out: the records after it would be passed over for good.';
    throw new LongreinError('invalid_filter', '`until` does not go with `cursor` or `follow`.', hint);
  }
  if (rest.order === 'time' && (cursor !== undefined || rest.follow))
    throw new LongreinError(
      'invalid_filter',
      'The order of time does not go with `cursor` or `follow`.',
      'Leave `order` out.',
    );
  const scope = addresses.scope({ user: 'user' in filter ? checkUser(user) : undefined, tenant });
  if (viewer) scope.tenant = addresses.tenant(viewer.tenant);
  // Each viewer has cursors of their own, so that none can make another's export skip records.
  const reader = cursor && services.journal.keyring.pseudonym('cursor', cursor, viewer && addresses.owner(viewer));
  const narrowing = { actor: 'actor' in filter ? checkUser(actor) : undefined, words: words?.trim().toLowerCase() };
  return { ...rest, ...narrowing, scope, sinceMs: since, untilMs: until, reader };
}
