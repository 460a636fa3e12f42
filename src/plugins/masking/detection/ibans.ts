import { eachMatch, type PiiSpan } from './span.ts';
import { isIban, isIbanCountry } from './validators.ts';

// Looks ahead for the rest, so that a false start does not hide an IBAN just behind it.
const CHECK_DIGITS =
  /\d\d(?<=(?:\b|_|IBAN|iban)([A-Za-z]{2} ?)\d\d)(?=((?:(?:[ .-]| {2}|[ -]?\r?\n(?:> ?)?)?[A-Za-z\d]){11,30}))/g;
const SHORTEST = 15;

export function findIbans(text: string, found: PiiSpan[]): void {
  eachMatch(CHECK_DIGITS, text, ({ 1: country = '', 2: rest = '', index }) => {
    if (!isIbanCountry(country.trim())) return;
    const start = index - country.length;
    // Words after a spaced IBAN look like further groups, so each end of a group is tried.
    for (let end = index + 2 + rest.length; end - start >= SHORTEST; end--) {
      if (
        /^[A-Za-z\d](?![A-Za-z\d])/.test(text.slice(end - 1, end + 1)) &&
        isIban(text.slice(start, end).replace(/\W/g, ''))
      ) {
        found.push({ kind: 'iban', start, end });
        return;
      }
    }
  });
}
