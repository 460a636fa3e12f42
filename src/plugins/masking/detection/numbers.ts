// Cards, Chinese resident ids and US SSNs: runs of digits, weighed by checksum, grouping, prefix and surroundings.
import { namesValue, Surroundings } from './cues.ts';
import { eachMatch, type PiiKind, type PiiSpan } from './span.ts';
import type { Tables } from './tables.ts';
import { isBarcode, isChineseId, passesLuhn } from './validators.ts';

// Spelt out, V8 can skip ahead, and it runs three times as fast as with {7,}.
const RUN = new RegExp(`\\d${'[\\d\\s.,/_>-]'.repeat(7)}+[\\dXx]`, 'g');
const MAY_HOLD_VALUE = /(?:\d\D{0,3}){12}|(?<!\d)\d{3}\D{0,3}\d\d\D{0,3}\d{4}(?!\d)/;
const GROUP = /\d+[Xx]?/g;
/** Its year would pass for a group of the number after it. */
const DATE = /(?<![\d./-])(?:\d\d?[./-]){1,2}(?:19|20)\d\d(?![\d./-])/g;
/** These part two numbers more often than the groups of one. */
const BREAK = /[^\d .Xx-]/;
/** Since 1970 in milli-, micro- or nanoseconds, or a date and time with no punctuation. */
const TIME = /^(?:1\d{12}(?:\d{3}){0,2}|20[0-4]\d(?:0[1-9]|1[0-2])[0-3]\d{5,})$/;
const FEWEST_DIGITS = 9;
const MOST_DIGITS = 19;
const WIDEST_GAP = 4;
const LONGEST_ID = 48;

const ISSUED = new RegExp(
  `^(?:${[
    '4(?:\\d{12}|\\d{15}|\\d{18})', // Visa
    '(?:5[1-5]\\d\\d|222[1-9]|22[3-9]\\d|2[3-6]\\d\\d|27[01]\\d|2720)\\d{12}', // Mastercard
    '3[47]\\d{13}', // American Express
    '3(?:0[0-59]|[689]\\d)(?:\\d{11}|\\d{13})', // Diners Club
    '35(?:2[89]|[3-8]\\d)\\d{12,15}', // JCB
    '(?:6011|64[4-9]\\d|6[25]\\d\\d|81\\d\\d)\\d{12,15}', // Discover, UnionPay
    '(?:50(?:18|20|38)|5893|6304|6759|676[1-3]|220[0-4]|60\\d\\d|508\\d)\\d{12,15}', // Maestro, Mir, RuPay
  ].join('|')})$`,
);
const CARD_GROUPING = /^(?:\d+|4-4-4-[1-4]|4-4-4-4-[1-3]|4-6-[45]|4-4-5|6-13|8-8)$/;
const SSN = /^(?!000|666)\d{3}(?!00)\d\d(?!0000)\d{4}$/;
const CHINESE_ID = /^[1-8]\d{5}(?:(?:18|19|20)\d\d[01]\d[0-3]\d{4}[\dXx]|\d\d[01]\d[0-3]\d{4})$/;

type Group = { start: number; end: number; digits: string; followsBreak: boolean };
type Source = { text: string; kinds: Set<PiiKind>; tables: Tables };

/** Neighbouring groups of one run, read as one number. */
class Candidate {
  readonly start: number;
  readonly end: number;
  readonly digits: string;
  readonly #text: string;
  readonly #tables: Tables;
  readonly #groups: Group[];
  /** The run's group just before, unless a value ended there. */
  readonly #previous: Group | undefined;
  #surroundings: Surroundings | undefined;

  constructor({ text, tables }: Source, groups: Group[], digits: string, previous: Group | undefined) {
    this.start = groups[0]!.start;
    this.end = groups.at(-1)!.end;
    this.digits = digits;
    this.#text = text;
    this.#tables = tables;
    this.#groups = groups;
    this.#previous = previous;
  }

  get around(): Surroundings {
    return (this.#surroundings ??= new Surroundings(
      this.#text,
      this.start,
      this.end,
      this.#tables.columnOf(this.start, this.end),
    ));
  }

  /** Such as `4-6-5`. */
  get grouping(): string {
    return this.#groups.map(({ digits }) => digits.length).join('-');
  }

  #touches(before: RegExp, after: RegExp): boolean {
    const [text, { start, end }] = [this.#text, this];
    return before.test(text.slice(Math.max(0, start - 2), start)) || after.test(text.slice(end, end + 4));
  }

  /** A spreadsheet's `.0` makes no decimal of a number. */
  get isInDecimal(): boolean {
    return this.#touches(/\d\.$/, /^\.(?!00?(?!\d))\d/) || (this.#groups.length === 2 && this.isWrittenWith('.'));
  }

  /** Part of a hash or of a longer code. */
  get isInWord(): boolean {
    return this.#touches(/[a-z]$|\d-$/i, /^[a-z]|^-\d/i);
  }

  /** Part of a hex id or a UUID, or the tail of one such as `cus_…`. No word nearby makes a card of that. */
  get isInId(): boolean {
    const before = /[\w-]*$/.exec(this.#text.slice(Math.max(0, this.start - LONGEST_ID), this.start))?.[0] ?? '';
    const after = /^[\w-]*/.exec(this.#text.slice(this.end, this.end + LONGEST_ID))?.[0] ?? '';
    const prefix = before.slice(0, before.lastIndexOf('_') + 1);
    const rest = before.slice(prefix.length) + after;
    if (namesValue(prefix || before.replace(/-$/, ''))) return false;
    return (
      /^[\da-f-]*$/i.test(rest) && (/^[a-z]{1,4}_$/.test(prefix) || /[a-f]/i.test(rest) || rest.split('-').length > 3)
    );
  }

  /** The middle of a longer row of like groups, as in a tracking number or a list of years. */
  get isInRow(): boolean {
    const previous = this.#previous?.digits ?? '';
    if (this.#groups.length === 1 || (this.startsRun && !this.isBroken)) return false;
    return previous.length === this.#groups[0]?.digits.length && !/^(?:19|20)\d\d$/.test(previous);
  }

  /** A further group of four follows, so the number may start later. */
  get isFollowedByGroup(): boolean {
    return this.#groups.length > 1 && /^ \d{4}(?!\d)/.test(this.#text.slice(this.end, this.end + 6));
  }

  get startsRun(): boolean {
    return this.#previous === undefined || this.#groups[0]!.followsBreak;
  }

  get isBroken(): boolean {
    return this.#groups.some(({ followsBreak }, at) => at > 0 && followsBreak);
  }

  get #gaps(): string[] {
    return this.#groups.slice(1).map(({ start }, at) => this.#text.slice(this.#groups[at]!.end, start));
  }

  /** One line ends inside it, as in a wrapped e-mail. */
  get isWrapped(): boolean {
    const breaks = this.#gaps.filter((gap) => BREAK.test(gap));
    return breaks.length === 1 && /^[ -]*\r?\n[ >]*$/.test(breaks[0]!);
  }

  get isEvenlyParted(): boolean {
    return this.#groups.length > 2 && new Set(this.#gaps).size === 1;
  }

  isWrittenWith(separator: string): boolean {
    return this.#text.slice(this.start, this.end).includes(separator);
  }
}

/** Numbers in a list or a table can line up to look like a card, so this asks for more. */
function isBrokenCard(number: Candidate): boolean {
  const { digits, grouping } = number;
  if (!ISSUED.test(digits) || number.isInRow || number.isInDecimal || !passesLuhn(digits)) return false;
  if (number.around.namesSomethingElse) return false;
  const isUsual = /^(?:4-4-4-4(?:-3)?|4-6-[45])$/.test(grouping);
  if (number.isWrapped) return isUsual || (digits.length === 16 && number.startsRun && number.around.suggests('card'));
  return isUsual && number.isEvenlyParted && number.around.suggests('card');
}

/** A spreadsheet keeps 15 digits of a number. The checksum then fails, and also gives the lost digit back. */
function isRoundedCard(number: Candidate): boolean {
  const { digits } = number;
  if (!/^\d{15}0{1,4}$/.test(digits) || !ISSUED.test(digits) || number.isInDecimal || number.isInId) return false;
  return number.startsRun && !number.around.namesSomethingElse && number.around.suggests('card');
}

function isCard(number: Candidate): boolean {
  if (number.isBroken) return isBrokenCard(number);
  if (isRoundedCard(number)) return true;
  const { digits } = number;
  if (digits.length < 12 || /^0+$|x/i.test(digits)) return false;
  const isUsual = CARD_GROUPING.test(number.grouping);
  if (!(isUsual || number.startsRun) || number.isInDecimal || !passesLuhn(digits)) return false;
  if (number.isInId || number.around.namesSomethingElse) return false;
  const isIssued = ISSUED.test(digits);
  const isNamed = number.around.suggests('card');
  if (!isIssued && (TIME.test(digits) || number.isFollowedByGroup)) return false;
  if (digits.length === 13 && isBarcode(digits) && !(isIssued && isNamed)) return false;
  if (number.around.hintsAtSomethingElse && !(isIssued && (isNamed || number.grouping.includes('-')))) return false;
  if (isIssued && isUsual && !number.isInWord && !number.isInRow) return true;
  // One number in ten passes the checksum, so an odd prefix or grouping needs the words, and both together are too odd.
  return (isIssued || (isUsual && !number.isInWord && !number.isInRow)) && isNamed;
}

function isSsn(number: Candidate): boolean {
  if (!SSN.test(number.digits) || number.isInDecimal) return false;
  const { grouping } = number;
  if (grouping !== '3-2-4' && grouping !== '9') return false;
  if (number.isInId || number.around.namesSomethingElse) return false;
  if (number.isBroken || number.around.hintsAtSomethingElse) return number.around.suggests('us-ssn');
  const isPlain = grouping === '3-2-4' && number.digits[0] !== '9' && !number.isInWord && !number.isWrittenWith('.');
  return (isPlain && (number.startsRun || number.isWrittenWith('-'))) || number.around.suggests('us-ssn');
}

function isResidentId(number: Candidate): boolean {
  if (!CHINESE_ID.test(number.digits) || number.isInDecimal || !isChineseId(number.digits) || number.isInId)
    return false;
  if (number.isBroken && !number.isWrapped) return false;
  // The old form of 15 digits has no check digit.
  return number.digits.length === 18 || number.around.suggests('cn-id');
}

const TESTS = [
  ['cn-id', isResidentId],
  ['card', isCard],
  ['us-ssn', isSsn],
] as const;

/** The longest value that starts at `groups[first]`, and how many groups it takes. */
function readValue(source: Source, groups: Group[], first: number, previous: Group | undefined) {
  // Inside a run, only the usual groupings count, and none of them starts with so few digits.
  if (previous && !groups[first]!.followsBreak && groups[first]!.digits.length < 3) return undefined;
  const prefixes: string[] = [];
  for (let at = first, digits = ''; at < groups.length; at++) {
    const group = groups[at]!;
    // A break ends a number that is whole without it.
    if (
      at > first &&
      group.followsBreak &&
      (groups[first]!.digits.length < 3 || (digits.length > 13 && ISSUED.test(digits) && passesLuhn(digits)))
    )
      break;
    digits += group.digits;
    if (digits.length > MOST_DIGITS || (at > first && group.start - groups[at - 1]!.end > WIDEST_GAP)) break;
    prefixes.push(digits);
  }
  for (let count = prefixes.length; count > 0; count--) {
    const digits = prefixes[count - 1]!;
    if (digits.length < 12 && digits.length !== FEWEST_DIGITS) continue;
    const number = new Candidate(source, groups.slice(first, first + count), digits, previous);
    const kind = TESTS.find(([name, test]) => source.kinds.has(name) && test(number))?.[0];
    if (kind) return { span: { kind, start: number.start, end: number.end }, count };
  }
  return undefined;
}

export function findNumbers(text: string, kinds: Set<PiiKind>, tables: Tables, found: PiiSpan[]): void {
  const source = { text, kinds, tables };
  eachMatch(RUN, text, ({ 0: run, index }) => {
    // Dates, times and short ids, the commonest runs, end here.
    if (!MAY_HOLD_VALUE.test(run)) return;
    const groups: Group[] = [];
    eachMatch(
      GROUP,
      run.replace(DATE, (date) => ' '.repeat(date.length)),
      ({ 0: written, index: at }) => {
        const start = index + at;
        // A final X is a check digit only as the 18th place. Elsewhere it is a letter, as in "x2".
        const digits = /x$/i.test(written) && ![4, 18].includes(written.length) ? written.slice(0, -1) : written;
        const gap = text.slice(groups.at(-1)?.end ?? start, start);
        groups.push({
          start,
          end: start + digits.length,
          digits,
          followsBreak: gap.length > WIDEST_GAP || BREAK.test(gap),
        });
      },
    );
    let previous: Group | undefined;
    for (let first = 0; first < groups.length;) {
      const value = readValue(source, groups, first, previous);
      if (value) found.push(value.span);
      previous = value ? undefined : groups[first];
      first += value?.count ?? 1;
    }
  });
}
