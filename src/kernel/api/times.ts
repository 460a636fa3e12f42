// Times and ages, as filters take them.
import * as z from 'zod';
import type { Clock } from '../../base/clock.ts';
import * as field from '../../base/config/fields.ts';
import { toMs } from '../../base/units.ts';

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

export const pointInTime = (clock: Clock) =>
  field.readAs("a date such as '2030-01-31', a time such as '2030-01-31T09:00:00Z', or an age such as '24h'", (value) =>
    timeOf(value, clock.nowMs()),
  );
