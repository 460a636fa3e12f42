import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { toMs } from '../../base/units.ts';
import type { Runtime } from '../../kernel/runtime/runtime.ts';
import type { Reading } from './records.ts';

export type AuditFilter = {
  /** Only what is kept in this user's journals. */
  user?: User;
  tenant?: string;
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

/** A bare number is refused: whoever writes `retention: 30` means days, and milliseconds would remove everything. */
export const retentionAge = field.readAs<number, string>("an age with its unit, such as '365d'", (value) =>
  value === Infinity ? value : typeof value === 'string' && /[a-z]\s*$/i.test(value) ? toMs(value) : undefined,
);

// A time without a zone would mean another instant on every machine.
const isoTime = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

function timeOf(value: unknown, nowMs: number): number | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : value.getTime();
  if (isoTime.safeParse(value).success) return Date.parse(value as string);
  const { data: ageMs } = retentionAge.safeParse(value);
  return ageMs === undefined ? undefined : Math.max(0, nowMs - ageMs);
}

/** A misspelt key or an undefined `user` is refused, since ignoring it would export everyone's records. */
export function readingFor({ addresses, services }: Runtime, filter: AuditFilter, viewer: User | undefined): Reading {
  const time = field
    .readAs("a date such as '2030-01-31', a time such as '2030-01-31T09:00:00Z', or an age such as '24h'", (value) =>
      timeOf(value, services.clock.nowMs()),
    )
    .optional();
  const schema = z.strictObject({
    user: z.unknown().optional(),
    tenant: field.name.optional(),
    since: time,
    until: time,
    cursor: field.name.optional(),
    follow: field.flag.optional(),
    arguments: field.flag.optional(),
    signal: z.instanceof(AbortSignal).optional(),
  });
  const { user, tenant, since, until, cursor, ...rest } = check(
    schema,
    filter,
    objectSource('filter'),
    'invalid_filter',
  );
  if (until !== undefined && (cursor !== undefined || rest.follow)) {
    const hint = 'Leave `until` out: the records after it would be passed over for good.';
    throw new LongreinError('invalid_filter', '`until` does not go with `cursor` or `follow`.', hint);
  }
  const scope = addresses.scope({ user: 'user' in filter ? checkUser(user) : undefined, tenant });
  if (viewer) scope.tenant = addresses.tenant(viewer.tenant);
  // Each viewer has cursors of their own, so that none can make another's export skip records.
  const reader = cursor && services.journal.keyring.pseudonym('cursor', cursor, viewer && addresses.owner(viewer));
  return { ...rest, scope, sinceMs: since, untilMs: until, reader };
}
