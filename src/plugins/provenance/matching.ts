// Whether a text holds a value. `holds` decides what is trusted, so it is strict; `mentions` is lenient.
import type { Argument } from './identifiers.ts';

/** Letters and digits only, so that spacing, case and punctuation make no difference. */
export const skeletonOf = (text: string): string => text.toLowerCase().replaceAll(/[^\p{L}\p{N}]+/gu, '');

/** A text in the forms in which it is searched. Each is made once, when it is first needed. */
export class Searchable {
  readonly #text: string;
  #lower?: string;
  #skeleton?: string;
  #numbers?: Set<number>;

  constructor(text: string) {
    this.#text = text;
  }

  get lower(): string {
    // In JSON, a line break would otherwise join its `n` to the next word.
    return (this.#lower ??= this.#text.replaceAll(/\\[nrt]/g, ' ').toLowerCase());
  }

  get skeleton(): string {
    return (this.#skeleton ??= skeletonOf(this.lower));
  }

  get numbers(): Set<number> {
    return (this.#numbers ??= new Set(this.lower.match(NUMBER)?.flatMap(readNumber)));
  }
}

/** One that stands by itself, and is no part of a date, a time or an id. */
const NUMBER = /(?<![\w.#/-]|\d[,:])-?\d[\d.,]*(?![\w/]|[.,:-]\d)/g;

function readNumber(written: string): number[] {
  const digits = written.replace(/[.,]$/, '');
  if (/^-?\d{1,3}(?:,\d{3})+(?:\.\d+)?$/.test(digits)) return [Number(digits.replaceAll(',', ''))];
  if (/^-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d\d?$/.test(digits))
    return [Number(digits.replaceAll('.', '').replace(',', '.'))];
  return digits.split(',').map(Number);
}

/** Scripts that are written without spaces do not continue a word. */
const LETTER = String.raw`[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\d]`;

const edges = (joiners: string) => ({
  before: new RegExp(`${LETTER}[${joiners}]?$`, 'u'),
  after: new RegExp(`^[${joiners}]?${LETTER}`, 'u'),
});
const WORD_EDGES = edges('._@+-');
/** A part of a URL, a path or a date is not the whole. */
const PATH_EDGES = edges('._@+/:?=-');
const SHORTEST_DISTINCT = 5;

function holdsWhole(text: string, value: string, { before, after }: typeof WORD_EDGES): boolean {
  for (let at = text.indexOf(value); at >= 0 && value !== ''; at = text.indexOf(value, at + 1)) {
    const end = at + value.length;
    if (!before.test(text.slice(Math.max(0, at - 2), at)) && !after.test(text.slice(end, end + 2))) return true;
  }
  return false;
}

/** A card, an account or a phone number, which people write in groups. */
function holdsInGroups(text: Searchable, value: string): boolean {
  if (!/^\+?[a-z\d ()-]{7,40}$/.test(value) || value.replaceAll(/\D/g, '').length < 7) return false;
  const skeleton = skeletonOf(value);
  if (!text.skeleton.includes(skeleton)) return false;
  return new RegExp(`(?<![a-z\\d])${skeleton.split('').join('[ ()-]{0,2}')}(?![a-z\\d])`).test(text.lower);
}

const bareUrl = (url: string): string => url.replace(/^(?:https?:\/\/)?(?:www\.)?/i, '').replace(/\/$/, '');

/** Whether the whole value stands in the text, and not merely as a part of a longer one. */
export function holds(text: Searchable, { value: written, role }: Argument): boolean {
  const value = written.toLowerCase();
  if (role === 'amount' && Number.isFinite(Number(value))) return text.numbers.has(Number(value));
  if (role === 'url' || role === 'link') {
    const bare = bareUrl(value);
    return [bare, `www.${bare}`].some((form) => holdsWhole(text.lower, form, PATH_EDGES));
  }
  const isFragile = role === 'path' || value.length < SHORTEST_DISTINCT;
  const bare = value.replace(/^#/, '');
  return (
    holdsWhole(text.lower, bare, isFragile ? PATH_EDGES : WORD_EDGES) ||
    (/["\\\n]/.test(bare) &&
      holdsWhole(text.lower, new Searchable(JSON.stringify(bare)).lower.slice(1, -1), PATH_EDGES)) ||
    holdsInGroups(text, bare)
  );
}

/** Whether the value is in the text in any spelling. */
export function mentions(text: Searchable, argument: Argument): boolean {
  const { value, role } = argument;
  const { skeleton } = searchable(argument, () => (role === 'url' || role === 'link' ? bareUrl(value) : value));
  const isDistinct = role !== 'amount' && skeleton.length >= SHORTEST_DISTINCT;
  return isDistinct ? text.skeleton.includes(skeleton) : holds(text, argument);
}

/** An id as short as 13 stands in many texts by chance. It is meant only after a word such as "id" or its field's name. */
export function isByChance(text: Searchable, { field, value, role }: Argument): boolean {
  if (role !== 'id' || !/^\w{1,3}$/.test(value)) return false;
  const cues = ['id', 'no', 'number', '#', '号', ...(field.match(/[A-Z]?[a-z]+/g) ?? [])].join('|');
  return !new RegExp(`(?:^|(?<![a-z])(?:${cues})s?[^a-z\\d]{0,6})${value}(?![a-z\\d])`, 'i').test(text.lower);
}

const prepared = new WeakMap<object, Searchable>();

/** The searchable form of what `owner` holds, which must never change. */
export function searchable(owner: object, text: () => string): Searchable {
  if (!prepared.has(owner)) prepared.set(owner, new Searchable(text()));
  return prepared.get(owner)!;
}
