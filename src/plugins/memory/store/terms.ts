import { termsOf, wordsOf } from '../../../tools/search/terms.ts';

const HAN = /\p{sc=Han}+/gu;
// Characters of grammar and politeness. Nearly every Chinese sentence has some, so they would make all memories match.
const HAN_GRAMMAR = /[的了吗呢吧啊呀我你您他她它们是在有和与或也都就还又很这那哪请谢好个把被给对不没么什怎]/u;
const HAN_FILLERS = new Set(['一下', '可以', '现在', '今天', '已经', '知道', '如何', '需要', '一直', '因为', '所以']);

// The stemmer cannot bring these to their verbs, and questions ask with "did go" what was told with "went".
const IRREGULAR = new Map(
  `began:begin bought:buy broke:break broken:break brought:bring built:build came:come caught:catch children:child
  chose:choose chosen:choose drew:draw drove:drive ate:eat fell:fall felt:feel flew:fly found:find gave:give given:give
  got:get gone:go went:go grew:grow heard:hear held:hold kept:keep knew:know lost:lose made:make met:meet paid:pay
  ran:run rode:ride said:say sang:sing saw:see seen:see sent:send sold:sell spent:spend spoke:speak stole:steal
  stolen:steal taken:take took:take taught:teach thought:think told:tell won:win wore:wear written:write wrote:write`
    .split(/\s+/)
    .map((pair) => pair.split(':') as [string, string]),
);

const SMALL_TALK = new Set(
  termsOf(`hi hello hey thanks thank ok okay yes yeah no not oh wow bye also very really too him us all both many much
  why whom than ever don didn doesn isn wasn kind type`),
);

// As words of their own they say as little as "want", "go" and "thing".
const HAN_SMALL_WORDS =
  /[一二两三个只些次要想问说去来到能会可做办事人上下里中前后时为以从向往用让叫看再才已过着得地之其此该各每多少大小点天年月日号另查帮]/u;
const KOREAN_PARTICLE = /(?<=.)(에서|에게|으로|까지|부터|[은는이가을를의에도와과로만])$/u;
const KOREAN_SMALL_TALK = new Set(['저', '제', '나', '내', '그', '것', '수', '뭐', '좀', '안녕하세요', '감사합니다']);

/** Pairs of characters, since a segmenter cuts a name differently in each sentence. */
const pairsOf = (run: string): string[] =>
  Array.from(run).flatMap((letter, at, letters) => (at > 0 ? `${letters[at - 1]}${letter}` : []));

const hanRuns = (text: string): string[] => (text.match(HAN) ?? []).flatMap((run) => run.split(HAN_GRAMMAR));

/** The segmenter joins a noun of one character to a verb beside it, as in 我的猫叫什么. */
const loneLetters = (text: string): string[] =>
  hanRuns(text)
    .flatMap((run) => run.split(/[叫要想去来能会]/u))
    .filter((run) => run.length === 1 && !HAN_SMALL_WORDS.test(run));

/** Korean joins particles and endings to a word, so its pairs of syllables are what two sentences share. */
function koreanTerms(word: string): string[] {
  const bare = word.replace(KOREAN_PARTICLE, '');
  if (KOREAN_SMALL_TALK.has(bare)) return [];
  // What looks like a particle may be part of the word, as in 나이.
  const stem = word.replace(/(입니다|습니다|합니다|인가요|이에요|예요|에요|세요|나요|어요|아요|해요)$/u, '');
  return bare.length === 1 ? [...new Set([bare, word])] : stem.length === 1 ? [stem] : pairsOf(stem);
}

// These have no accent that could be split off.
const LATIN_LETTERS: Record<string, string> = { ß: 'ss', ø: 'o', ł: 'l', đ: 'd', æ: 'ae', œ: 'oe', ı: 'i' };

/** Only Latin letters lose their marks. In other scripts a mark makes another word. */
const withoutAccents = (text: string): string =>
  text
    .normalize('NFD')
    .replaceAll(/(?<=\p{sc=Latin})\p{M}+/gu, '')
    .replaceAll(/[ßøłđæœıØŁĐÆŒ]/g, (letter) => LATIN_LETTERS[letter.toLowerCase()]!);

const saysLittle = (term: string): boolean =>
  SMALL_TALK.has(term) ||
  (term.length <= 3 && (HAN_GRAMMAR.test(term) || (term.length === 1 && HAN_SMALL_WORDS.test(term))));

/** Stemmed English words, and Chinese and Korean ones in parts. */
export function memoryTerms(text: string): string[] {
  const spaced = withoutAccents(text)
    .normalize('NFC')
    .replaceAll(/\p{sc=Hangul}+/gu, ' $& ');
  const words = termsOf(spaced).flatMap((term) => {
    if (/^\p{sc=Hangul}/u.test(term)) return koreanTerms(term);
    return saysLittle(term) ? [] : (IRREGULAR.get(term) ?? term);
  });
  const letters = new Set(loneLetters(text)).difference(new Set(words));
  return [...words, ...letters, ...hanRuns(text).flatMap(pairsOf)].filter((term) => !HAN_FILLERS.has(term));
}

/** Mostly amounts and dates, so they are no terms. They still tell parcel 77 from parcel 12. */
export const shortNumbers = (text: string): string[] => wordsOf(text).filter((word) => /^\d\d?$/.test(word));

/** Indexed besides `terms`, so that a word of one character, such as 猫, also finds 小猫. */
export const lettersInWords = (text: string, terms: readonly string[]): Set<string> =>
  new Set(text.match(/\p{sc=Han}/gu)).difference(new Set(terms));
