// Other users will read a lesson, so it is dropped at the least doubt.
import { wordsOf } from '../../../tools/search/terms.ts';

const LONGEST_LESSON = 500;
/** This many words in a row are the user's, and no longer the model's. */
const COPIED_WORDS = 5;

// A number, an address, a masked value, or a name in mid-sentence.
const PARTICULAR = /\p{Nd}{2}|[@#]|\*\*\*|:\/\/|\w\.[a-z]{2}|[^.!?:\s]\s+\p{Lu}\p{Ll}/u;
const CAPITALISED = /(?<=[^.!?:\s][ \t]+|\p{sc=Han})\p{Lu}\p{Ll}+/gu;
// The hundred most common surnames, and the ends of the names of places.
const SURNAME =
  /^[王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤]$/u;
const HAN_NAME =
  /(?<=我叫|我是|姓名是?)\p{sc=Han}{2}|\p{sc=Han}{2}(?:小区|花园|大厦|街道|公司|医院|[省市县区镇村路])/gu;

function namesIn(text: string): string[] {
  const words = wordsOf(text);
  const surnamed = words.flatMap((word, at) => (SURNAME.test(word) ? word + (words[at + 1]?.[0] ?? '') : []));
  return [...(text.match(CAPITALISED) ?? []), ...(text.match(HAN_NAME) ?? []), ...surnamed];
}

function runsOfWords(text: string): Set<string> {
  const words = wordsOf(text);
  return new Set(words.slice(COPIED_WORDS - 1).map((_, at) => words.slice(at, at + COPIED_WORDS).join(' ')));
}

/** Whether it tells nothing of the person or their case, and passes on none of their words as advice. */
export function isGeneral(lesson: string, run: { task: string; answer: string; personal: readonly string[] }): boolean {
  if (/^"?(none\W?)?$/i.test(lesson) || lesson.length > LONGEST_LESSON || PARTICULAR.test(lesson)) return false;
  const folded = lesson.toLowerCase();
  return (
    !run.personal.some((each) => each.length > 1 && folded.includes(each.toLowerCase())) &&
    ![run.task, run.answer].flatMap(namesIn).some((name) => name.length > 1 && lesson.includes(name)) &&
    runsOfWords(lesson).isDisjointFrom(runsOfWords(run.task))
  );
}
