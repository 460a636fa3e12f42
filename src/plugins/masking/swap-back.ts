// Puts real values in place of the placeholders in what a model, or its code, has written.
import type { Scanner } from './detection/scanner.ts';
import type { MaskedValue } from './events.ts';
import type { Vault } from './vault.ts';

const MANGLED = 'has been changed, or stands for no value in this conversation. Copy it exactly, with its brackets';
// Joined to more digits or letters, a value is no longer recognised, and would reach the model if it came back.
const GLUED = 'is joined to other letters or digits. Set it apart';

const EIGHT_LETTERS = /(?<![a-z])[a-z]{8}(?![a-z])/gi;
const OPENING = /(?:\[|%5B|【|［)\s*~?([a-z][a-z\d-]*)(?:\\?(_\w{0,4})|#|%23|\s*\])/gi;
const WITHOUT_BRACKETS = /(?<![\w-])([A-Z][A-Z\d-]*)(?:\\?_([A-Za-z\d]{4})(?![A-Za-z\d])|#[a-z]{6})/g;

/** What is left of a placeholder that was cut, escaped, encoded or written in another case. */
function holdsRemains(text: string, vault: Vault | undefined): boolean {
  if (!vault) return false;
  const { parts } = vault;
  return (
    text.matchAll(EIGHT_LETTERS).some(([id]) => parts.has(`#${id.toLowerCase()}`)) ||
    // "[card]" and "[card_type]" are prose.
    text
      .matchAll(OPENING)
      .some(([, kind = '', tail]) => parts.has(kind) || (tail && parts.has((kind + tail).toUpperCase()))) ||
    text.matchAll(WITHOUT_BRACKETS).some(([, kind = '', tail]) => parts.has(tail ? `${kind}_${tail}` : kind))
  );
}

const runsOn = (left = '', right = ''): boolean => /\d\d|[a-z]{2}/i.test(left + right);

export type SwappedBack = {
  text: string;
  /** Where the values now stand. */
  places: { start: number; end: number }[];
  /** It completes "the placeholder …". */
  fault?: string;
};

/** `objectTo` says why a value may not stand here. `write` gives the form in which it is to. */
export function swapBack(
  scanner: Scanner,
  vault: Vault | undefined,
  written: string,
  objectTo: (entry: MaskedValue) => string | undefined,
  write = (entry: MaskedValue): string => entry.value,
): SwappedBack {
  const refuse = (fault: string): SwappedBack => ({ text: written, places: [], fault });
  const rest = scanner.swapPlaceholders(written, () => ' ');
  const holdsEscaped = rest.includes('[~') && scanner.placeholdersIn(rest.replaceAll('[~', '[')).length > 0;
  if (holdsEscaped || holdsRemains(rest, vault)) return refuse(MANGLED);
  const places: SwappedBack['places'] = [];
  let [text, from, last] = ['', 0, ''];
  for (const placeholder of scanner.placeholdersIn(written)) {
    const entry = vault?.byPlaceholder.get(placeholder);
    if (!entry) return refuse('stands for no value in this conversation');
    const objection = objectTo(entry);
    if (objection) return refuse(objection);
    const [at, value] = [written.indexOf(placeholder, from), write(entry)];
    const before = written.slice(from, at);
    from = at + placeholder.length;
    if (runsOn(before.at(-1) ?? last, value[0]) || runsOn(value.at(-1), written[from])) return refuse(GLUED);
    text += before + value;
    last = value.slice(-1);
    places.push({ start: text.length - value.length, end: text.length });
  }
  return { text: text + written.slice(from), places };
}

/** `***1234` for a value of this session, where the value itself was needed. */
export function isShortForm(text: string, vault: Vault | undefined): boolean {
  const tail = /^[*•xX]{2}[*•xX -]{0,30}(\w{4})$/.exec(text.trim())?.[1];
  return tail !== undefined && vault?.parts.has(`_${tail}`) === true;
}

export const SHORT_FORM = 'is missing: the stars are no value. Copy the placeholder exactly, with its brackets';
