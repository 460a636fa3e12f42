const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;

/** Milliseconds, or text such as `'30s'` and `'365d'`. */
export type Duration = number | `${number}${keyof typeof MS_PER_UNIT}` | (string & {});

const DURATION =
  /^(\d+(?:\.\d+)?) ?(?:(ms|milliseconds?)|(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?)?$/i;

/** Returns nothing for what is not a duration. */
export function toMs(duration: unknown): number | undefined {
  if (typeof duration === 'number') return duration >= 0 ? duration : undefined;
  const [, amount, , ...units] = (typeof duration === 'string' && DURATION.exec(duration.trim())) || [];
  const unit = (units.find(Boolean)?.toLowerCase() ?? 'ms') as keyof typeof MS_PER_UNIT;
  return amount === undefined ? undefined : Math.round(Number(amount) * MS_PER_UNIT[unit]);
}
