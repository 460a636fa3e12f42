import { eachMatch, type PiiSpan } from './span.ts';
import { isIban, isIbanCountry } from './validators.ts';

// Looks ahead for the rest, so that a false start does not hide an IBAN just behind it.
const START = /\b[A-Za-z]{2}\d\d(?=((?:[ -]?[A-Za-z\d]){11,30}))/g;
const SHORTEST = 15;

export function findIbans(text: string, found: PiiSpan[]): void {
  eachMatch(START, text, ({ 0: head, 1: rest = '', index: start }) => {
    if (!isIbanCountry(head.slice(0, 2))) return;
    // Words after a spaced IBAN look like further groups, so each end of a group is tried.
    for (let end = start + head.length + rest.length; end - start >= SHORTEST; end--) {
      if (/^[A-Za-z\d](?![A-Za-z\d])/.test(text.slice(end - 1, end + 1)) && isIban(text.slice(start, end))) {
        found.push({ kind: 'iban', start, end });
        return;
      }
    }
  });
}
