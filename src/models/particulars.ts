// Embeddings hardly tell "order 17" from "order 71", or "to Ann" from "not to Ann". These words must be equal instead.

const wordsOf = (list: string): Set<string> => new Set(list.split(' '));

const ALWAYS = wordsOf(
  'zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen ' +
    'eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion half dozen ' +
    'first second third fourth fifth last next today tomorrow yesterday no not never without cannot before after ' +
    'monday tuesday wednesday thursday friday saturday sunday january february march april june july august ' +
    'september october november december',
);

/** Capitalised only because they begin a sentence. Any other capitalised word counts as a name. */
const OPENERS = wordsOf(
  "i i'm i'd a an the what what's when where where's which who who's whom whose why how is are was were do does did " +
    'can could will would should may please tell show give explain describe list hi hello hey thanks my your there it',
);

/** Chinese has no capitals, so every word but these counts. */
const PARTICLES = wordsOf('请 问 请问 的 了 吗 呢 啊 吧 呀 是 一下 你好 您好 谢谢 怎么 如何 怎样 什么 啥');

const TOKEN =
  /"[^"]*"|“[^”]*”|[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]+|[-+]?[\p{L}\p{N}](?:(?![\p{sc=Han}])[\p{L}\p{M}\p{N}]|[-.,:/@_'][\p{L}\p{N}])*|[\p{Sc}%+*/<>=^×÷-]/gu;
const UNSPACED = /^[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]/u;
const segmenter = new Intl.Segmenter('zh', { granularity: 'word' });

function isParticular(token: string): boolean {
  const lower = token.toLowerCase();
  if (ALWAYS.has(lower) || lower.endsWith("n't") || /[^\p{Ll}\p{Lu}'-]|^-$/u.test(token)) return true;
  return token !== lower && !OPENERS.has(lower);
}

/** A question's numbers, names, dates, quotations and negations, in their order. */
export function particularsOf(question: string): string[] {
  const tokens = question.normalize('NFKC').replaceAll('’', "'").match(TOKEN) ?? [];
  return tokens.flatMap((token) => {
    if (!UNSPACED.test(token)) return isParticular(token) ? [token.toLowerCase()] : [];
    return [...segmenter.segment(token)].map(({ segment }) => segment).filter((word) => !PARTICLES.has(word));
  });
}
