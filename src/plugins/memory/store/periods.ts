// The stretch of time that a query speaks of, in UTC.
export type Period = { fromMs: number; toMs: number };

export const DAY_MS = 86_400_000;

const MONTHS = 'January February March April May June July August September October November December'.split(' ');
const DAY = String.raw`(\d{1,2})(?:st|nd|rd|th)?`;
const WRITTEN = new RegExp(String.raw`\b(?:${DAY} (?:of )?)?(${MONTHS.join('|')})(?: ${DAY}\b)?,? ?(\d{4})?\b`);
const NUMERIC = /(\d{4})[-/年](\d{1,2})(?:[-/月](\d{1,2}))?/;
const YEAR = /\b(?:in|of|during) ((?:19|20)\d\d)\b|(\d{4})年/;
/** How many days ago each begins and ends. */
const RELATIVE: [RegExp, number, number][] = [
  [/day before yesterday|前天/i, 3, 1],
  [/yesterday|昨天/i, 2, 0],
  [/last week|上周|上个?星期/i, 14, 1],
  [/last month|上个月/i, 62, 1],
];

const within = (year: number, month: number, day?: number): Period =>
  day
    ? { fromMs: Date.UTC(year, month, day), toMs: Date.UTC(year, month, day + 1) }
    : { fromMs: Date.UTC(year, month), toMs: Date.UTC(year, month + 1) };

/** A month without its year is the last one before `latestMs`. */
export function periodIn(query: string, nowMs: number, latestMs: number): Period | undefined {
  const numeric = NUMERIC.exec(query);
  if (numeric) return within(Number(numeric[1]), Number(numeric[2]) - 1, Number(numeric[3]));
  const [, dayBefore, name, dayAfter, year] = WRITTEN.exec(query) ?? [];
  const day = Number(dayBefore ?? dayAfter);
  if (name && (name !== 'May' || day || year || query.includes('in May'))) {
    const [month, latest] = [MONTHS.indexOf(name), new Date(latestMs)];
    return within(year ? Number(year) : latest.getUTCFullYear() - Number(month > latest.getUTCMonth()), month, day);
  }
  const whole = Number(YEAR.exec(query)?.slice(1).join(''));
  if (whole) return { fromMs: Date.UTC(whole, 0), toMs: Date.UTC(whole + 1, 0) };
  const relative = RELATIVE.find(([pattern]) => pattern.test(query));
  return relative && { fromMs: nowMs - relative[1] * DAY_MS, toMs: nowMs - relative[2] * DAY_MS };
}

export const asksWhen = (query: string): boolean => /^\W*(when|how long)\b|什么时候|多久/i.test(query);

export const tellsWhen = (text: string): boolean =>
  /\b(yesterday|tomorrow|tonight|ago|recently|since|last|next|weekend|weeks?|months?|years?|(mon|tues|wednes|thurs|fri|satur|sun)day)\b|[昨前明]天|[上下]周|去年/i.test(
    text,
  );
