import { termsOf } from '../../../tools/search/terms.ts';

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

/** Pairs of characters, since a segmenter cuts a name differently in each sentence. */
function hanPairs(text: string): string[] {
  return (text.match(HAN) ?? [])
    .flatMap((run) => run.split(HAN_GRAMMAR))
    .flatMap((run) => Array.from(run).flatMap((letter, at, letters) => (at > 0 ? `${letters[at - 1]}${letter}` : [])));
}

const saysLittle = (term: string): boolean =>
  SMALL_TALK.has(term) || (term.length <= 3 && (HAN_GRAMMAR.test(term) || /^\p{sc=Han}$/u.test(term)));

/** Stemmed English words and segmented Chinese ones. */
export function memoryTerms(text: string): string[] {
  const words = termsOf(text).flatMap((term) => (saysLittle(term) ? [] : (IRREGULAR.get(term) ?? term)));
  return [...words, ...hanPairs(text)].filter((term) => !HAN_FILLERS.has(term));
}
