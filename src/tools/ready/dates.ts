// Dates as people and spreadsheets write them. The whole column shows whether the day or the month comes first.

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const LONGEST_DATE = 40;
const TIME = /[ T](\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?\s?([ap]m)?$/i;
const CLEAR_FORMS = [
  /^(?<year>\d{4})[-/.年](?<month>\d\d?)[-/.月](?<day>\d\d?)日?$/,
  /^(?<day>\d\d?)[ -](?<month>[a-z]{3,})\.?[ -](?<year>\d{4})$/i,
  /^(?<month>[a-z]{3,})\.? (?<day>\d\d?),? (?<year>\d{4})$/i,
];
const DAY_FIRST = /^(?<day>\d\d?)[-/.](?<month>\d\d?)[-/.](?<year>\d{4})$/;
const MONTH_FIRST = /^(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.](?<year>\d{4})$/;

/** A day, or a time with no zone, as `asIsoDates` writes them. */
export const PLAIN_DATE = /^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?$/;

/** Takes a time with no zone as UTC, so that the machine's zone does not move it. */
export const dateOf = (iso: string): Date => new Date(iso.includes('T') ? `${iso}Z` : iso);

const two = (number: string | number): string => String(number).padStart(2, '0');

function timeOf([, hour = '', minute, second = '00', fraction = '', half]: string[]): string {
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : hour;
  return `T${two(hours)}:${minute}:${second}${fraction && fraction.padEnd(4, '0').slice(0, 4)}`;
}

function isoOf(text: string, order: RegExp): string | undefined {
  if (text.length > LONGEST_DATE) return undefined;
  const time = TIME.exec(text);
  const date = text.slice(0, time?.index);
  const parts = [...CLEAR_FORMS, order].find((form) => form.test(date))?.exec(date)?.groups;
  if (!parts) return undefined;
  const { year, month = '', day = '' } = parts;
  const number = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
  const iso = `${year}-${two(number)}-${two(day)}${time ? timeOf(time) : ''}`;
  // The 31st of February would roll over into March.
  return dateOf(iso).toJSON()?.startsWith(iso) ? iso : undefined;
}

/** A column of dates in ISO form. One that holds anything else, or could be read in two ways, stays as it is. */
export function asIsoDates<Cell>(column: readonly Cell[]): readonly (Cell | string)[] {
  const [reading, other] = [DAY_FIRST, MONTH_FIRST].flatMap((order) => {
    const dates: (Cell | string)[] = [];
    for (const cell of column) {
      const date = cell === null || cell === '' ? cell : typeof cell === 'string' ? isoOf(cell, order) : undefined;
      if (date === undefined) return [];
      dates.push(date);
    }
    return [dates];
  });
  return !reading || other?.some((date, row) => date !== reading[row]) ? column : reading;
}
