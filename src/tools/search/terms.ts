import { stem } from 'porter2';

// Requests are full of these and tools' descriptions are not, so their rarity would pass for meaning.
const FUNCTION_WORDS = new Set(
  `a about am an and any are as at be been but by can could d did do does for from had has have he her here his how i if
  in into is it its just like ll m may me might my need of on or our please re s she should so some t that the their
  them then there these they this those to us ve want was we were what when where which who will with would you your`.split(
    /\s+/,
  ),
);

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

let segmenter: Intl.Segmenter | undefined;

/** `getHTTPStatus` and `get_http_status` both give get, http, status. */
export function wordsOf(text: string): string[] {
  const spaced = text
    .normalize('NFKC')
    .replaceAll(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, ' ');
  return (spaced.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).flatMap((run) => {
    if (!UNSPACED.test(run)) return run;
    segmenter ??= new Intl.Segmenter('und', { granularity: 'word' });
    return Array.from(segmenter.segment(run), ({ segment }) => segment);
  });
}

/** Short numbers are left out too: in a request they are amounts and dates, and in a name versions. */
export const termsOf = (text: string): string[] =>
  wordsOf(text)
    .filter((word) => !FUNCTION_WORDS.has(word) && !/^\d\d?$/.test(word))
    .map((word) => stem(word));
