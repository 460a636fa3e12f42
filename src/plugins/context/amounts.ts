// Amounts as documents print them.
import { isRecord, wouldRound } from '../../base/json.ts';

const CODES = ['RMB', ...Intl.supportedValuesOf('currency')].join('|');
const CURRENCY = new RegExp(`[A-Z]{0,2}\\p{Sc}|${CODES}|人民币|[元円]`, 'gu');
/** Currencies that are written with a decimal point wherever they are at home. */
const WITH_POINT = /(?<![A-Z])\$|[¥£₹元円]|US\$|USD|CNY|RMB|JPY|GBP|INR|人民币/;
const GROUPED = /^(?:\d+|[1-9]\d{0,2}(?:(?<mark>[,.' ’])\d{2,3})?(?:\k<mark>\d{2,3})*(?<=\d{3}))$/;

function findDecimalMark(digits: string, printed: string): number | 'unclear' {
  const last = Math.max(digits.lastIndexOf(','), digits.lastIndexOf('.'));
  if (last < 0 || digits.indexOf(digits.charAt(last)) !== last) return digits.length;
  if (!/^[1-9]\d{0,2}[,.]\d{3}$/.test(digits)) return last;
  // Not the other way round: `$1.234` is a thousand pesos as often as a price with three decimals.
  return digits[last] === ',' && WITH_POINT.test(printed) ? digits.length : 'unclear';
}

/** `¥2,345.67`, `2.345,67 €` and `(12.50)` as numbers. `1,234` alone is `'unclear'`: it is also how 1.234 is written. */
export function readAmount(text: string): number | 'unclear' | undefined {
  if (text.length > 60) return undefined;
  const printed = text.normalize('NFKC').replace('−', '-').trim();
  const [, sign, digits] =
    /^(-|\+|\((?=.*\)$)|) *(\d[\d,.' ’]*\d|\d) *\)?$/.exec(printed.replaceAll(CURRENCY, '').trim()) ?? [];
  if (digits === undefined) return undefined;
  const mark = findDecimalMark(digits, printed);
  if (mark === 'unclear') return mark;
  const [whole, fraction] = [digits.slice(0, mark), digits.slice(mark + 1)];
  if (!GROUPED.test(whole) || /\D/.test(fraction)) return undefined;
  const plain = `${whole.replaceAll(/\D/g, '')}.${fraction}0`;
  const amount = Number(plain);
  if (amount > Number.MAX_SAFE_INTEGER || wouldRound(plain)) return undefined;
  return sign === '-' || sign === '(' ? -amount : amount;
}

/** The schema and its alternatives, as for a field that may be null. */
function branchesOf(schema: unknown): Record<string, unknown>[] {
  if (!isRecord(schema)) return [];
  return [schema, ...[schema.anyOf ?? schema.oneOf ?? []].flat().flatMap(branchesOf)];
}

/** A copy with a number wherever the schema wants one and the text is surely that. `unclear` hears of the rest. */
export function readAmounts(value: unknown, schema: unknown, unclear: (text: string) => void): unknown {
  const branches = branchesOf(schema);
  if (Array.isArray(value)) {
    const items = branches.find((each) => each.items)?.items;
    return value.map((item) => readAmounts(item, items, unclear));
  }
  if (isRecord(value)) {
    const fields = branches.map((each) => each.properties).find(isRecord) ?? {};
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, readAmounts(item, fields[key], unclear)]),
    );
  }
  const types = branches.flatMap((each) => each.type);
  if (typeof value !== 'string' || types.includes('string')) return value;
  const amount = types.includes('number') || types.includes('integer') ? readAmount(value) : undefined;
  if (amount === 'unclear') unclear(value);
  return typeof amount === 'number' ? amount : value;
}
