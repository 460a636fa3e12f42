// E-mail addresses and phone numbers, which are masked on request.
import { Surroundings } from './cues.ts';
import { eachMatch, type PiiSpan } from './span.ts';

// Chinese and Japanese put no space around an address, so their letters end it.
const LETTER = '\\p{Script=Latin}\\p{Script=Cyrillic}\\p{Script=Greek}';
const DOMAIN = new RegExp(`@(?:[${LETTER}\\d-]{1,63}\\.){1,8}[${LETTER}]{2,24}`, 'gu');
const LOCAL_PART = new RegExp(`[${LETTER}\\d_][${LETTER}\\d._%+'-]*$`, 'u');
const LONGEST_LOCAL_PART = 64;

export function findEmails(text: string, found: PiiSpan[]): void {
  eachMatch(DOMAIN, text, ({ 0: domain, index }) => {
    const before = text.slice(Math.max(0, index - LONGEST_LOCAL_PART), index);
    // In a URL, that is a password and a host.
    const local = !/:\/\/[^\s/:]*:[^\s/]*$/.test(before) && LOCAL_PART.exec(before)?.[0];
    if (local) found.push({ kind: 'email', start: index - local.length, end: index + domain.length });
  });
}

const PHONE =
  /(?<![A-Za-z\d.+-])[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,15}(?: ?(?:x|ext\.? ?)\d{1,6})?(?![A-Za-z\d:]|[.-]\d)/g;
/** With a country code, North American, or a Chinese mobile. */
const PLAINLY_PHONE =
  /^(?:\(?\+[1-9].{8,}|(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}(?:\D.*)?|(?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4})$/;
const DATE = /^(?:\d{4}[.-]\d\d[.-]\d\d|\d\d[.-]\d\d[.-]\d{4})(?!\S)/;

export function findPhones(text: string, found: PiiSpan[]): void {
  eachMatch(PHONE, text, ({ 0: written, index: start }) => {
    const end = start + written.length;
    const around = new Surroundings(text, start, end);
    const isPhone = PLAINLY_PHONE.test(written) || (!DATE.test(written) && around.suggests('phone'));
    if (isPhone && !around.namesSomethingElse && !around.hintsAtSomethingElse)
      found.push({ kind: 'phone', start, end });
  });
}
