// Secrets with no form of their own: a label, the words that tie it to a value, and a value that is no ordinary word.
import { eachMatch, type PiiSpan } from './span.ts';
import type { Tables } from './tables.ts';

const PASSWORD = 'pas(?:s?words?|swd|s ?phrase|s ?code|s word|swrod)|p(?<![a-z]p)(?:wd?|ass|sw)|密[码碼]|口令';
const PIN = 'p(?<![a-z]p)in(?:[ _-]?(?:code|number|码))?';
const KEY = '(?:api|access|private|secret|app|subscription)[ _-]?key|secret|token|密[钥鑰]|秘钥|令牌';
export const SECRET_LABEL = `(?:(${PASSWORD})|(${PIN})|${KEY})(?!(?<=[a-z])[a-z])`;
const LABEL = new RegExp(SECRET_LABEL, 'gi');
/** These are a pass or a token, and no secret. */
const HARMLESS = /(?:page|next|continuation|sync|cursor|pagination|boarding|season|day|bus|rail|guest|gift)[ _-]?$/i;

const SIGN = `["'*\`\\]]{0,3} {0,4}(?:=>|:=|[:=>]|-+ )(?:\\*\\*(?= ))?`;
const ADVERB = '(?: (?:still|now|just|actually|currently|simply|definitely|either|literally|something like))?';
const VERB = `(?:is|was|be|are|(?:changed|set|reset|updated)(?: it)? to)${ADVERB}(?: ?[:,-]|\\.{3})?`;
/** "for the shop", "I set yesterday". A noun, as in "password manager", would make it the label of something else. */
const ASIDE = `(?:(?:,? (?:for|on|at|of|to|in|from|i|i'm|we|you|they|that|which|has|had|is|was|should|will|would|used|here|now)(?:'[a-z]{1,2})?| ?\\([^)\\n]{1,40}\\))(?: [^\\s:=]{0,40}[^\\s:=.!?,]){0,7}?)`;
const CHINESE_VERB = '[\\u4e00-\\u9fff]{0,6}?(?:[是为為]|[改设設换換置]成)了?[:,]?|[\\u4e00-\\u9fff]{1,4}:';
/** What may stand between a label and its value, surest first. */
const LINKS = [
  ['direct', `(?:${SIGN}|(?:'s| is| was)${ADVERB}:?(?=\\s)| ?[是为為]:?)[ \\t]{0,4}`],
  ['indirect', `(?:${ASIDE}??(?: ${VERB}(?=\\s)|:)|${CHINESE_VERB}| ?=)\\s{0,4}`],
  ['indirect', `${ASIDE},? ${VERB}\\s{1,4}`],
  ['none', `(?:${ASIDE}?,| to| as) `],
  ['indirect', "\\? {0,2}\\n?(?:[A-Za-z]{1,10}: )?(?:(?:sure|yes|ok),? )?(?:it'?s |it is )?"],
  ['none', '[ \\t]{0,2}'],
].map(([link, pattern]) => [link, new RegExp(pattern!, 'iy')] as [Link, RegExp]);
type Link = 'direct' | 'indirect' | 'none';

const VALUE = /["'`“‘「]([^"'`”’」\n\0]{4,128})["'`”’」]|(?:["'`“‘「]|\*\*(?=\w))?([!#-&(-[\]-_a-~]{4,4096})/y;
/** The label ends a URL's path, as in `reset-password?lang=en`. */
const QUERY = /\?[a-z_][\w-]{0,40}=[^=\s]/iy;
const AFTER_VALUE = /(?:[,;}]|&[\w-]+=|<\/|\*\*$).*|[.?:]{1,3}$/;

/** Code, a template or a mask stands where a secret would. */
export const isStandIn = (value: string): boolean =>
  /^(?:[<{[*]|\$[{(]|\$[A-Z_\d]+$|\$[a-z_]+$|%\w+%|process\.env|os\.environ|your[ _-]|x{4,}$|\.{3})/.test(value);

/** A call, a path, an address, a date, a time, a range or a measure. */
const OTHER_THING =
  /^(?:[a-z_][\w.]*(?:\(\).*|\([^)]*\)?|\[.*)$|[/~(]|\w+:\/\/|www\.|[^@]+@[\w.-]+\.[a-z]{2,}$|\d{1,4}[/.-]\d\d?(?:[/.-]\d{1,4}(?:T.*)?)?$|\d\d?:\d\d|\d{1,3}\+?-?(?:char|digit|letter|bit|min|hour|day|time)[a-z]*$|(?:sha|aes|argon|base|oauth|utf|pbkdf)-?\d+\w{0,2}$|1password$)/i;

/** What people say of a password, and what programs put in its place. */
const ORDINARY_WORD = new RegExp(
  `^(?:.{2,}(?:ed|ing|ly|[ai]ble|less|ful|ive|ous|ory)|(?:in|un)?(?:correct|valid|secure|safe|known|set|clear)|${`
    wrong right fine good okay weak strong long short simple easy hard complex empty blank null none true false nil
    string text varchar optional same different similar gone lost stolen forgotten forgot broken hidden shown given
    sent kept taken written chosen reset stuck dead down there here below above what that this which where when mine
    yours private secret public unique random temporary default current active inactive ready necessary important
    enough also still never always again about only very just please help error failure success case unavailable
    something nothing anything unknown obvious accurate numeric alphanumeric confidential personal standard due over
    password pass enter click type change update from with your their useless outdated perfect normal mismatch`
    .trim()
    .replace(/\s+/g, '|')})$`,
  'i',
);
const ENDS_CLAUSE = /^(?:[^ ]|$| +(?:$|[\n(-]|(?:and|but|so|if|please|thanks|with|all)\b|\w+[=:]))/i;

/** A digit, a symbol or a capital inside it sets a value apart from a word. */
const looksMadeUp = (value: string): boolean =>
  /[\d@#$%^&*+]|[a-z][A-Z]|!./.test(value.replace(/!+$/, '')) && /[A-Za-z\d]/.test(value);
const looksRandom = (value: string): boolean =>
  value.length >= 16 && /^[\w.~+/=-]+$/.test(value) && /\d|(?:[a-z][A-Z].*){5}/.test(value.slice(0, 64));

type Reading = { label: RegExpExecArray; link: Link; value: string; isQuoted: boolean; after: string };

function isSecret({ label, link, value, isQuoted, after }: Reading): boolean {
  const [name, password, pin] = label;
  if (value.length < 4 || isStandIn(value) || (!isQuoted && OTHER_THING.test(value))) return false;
  // "PIN code" alone is India's postcode.
  if (pin) return /^\d{4,8}$/.test(value) && !(link === 'none' && /code/i.test(name) && value.length === 6);
  if (!password) {
    if (link !== 'direct') return looksRandom(value);
    if (/^token$/i.test(name) && !/(?:access|refresh|auth|api|bot)[ _-]?$/i.test(lookBack(label)))
      return looksRandom(value);
    return looksRandom(value) || (value.length >= 6 && (isQuoted ? !ORDINARY_WORD.test(value) : /\d/.test(value)));
  }
  if (/^\d+$/.test(value))
    return value.length >= 6 || (link !== 'none' && !/^pass$/i.test(name)) || /码|code/i.test(name);
  if (looksMadeUp(value)) return link !== 'none' || value.length >= 6;
  if (link === 'none' && !isQuoted) return false;
  const word = value.replace(/!+$/, '');
  if (ORDINARY_WORD.test(word.split(/[ -]/).at(-1)!) && !(isQuoted && word.includes(' ') && link === 'direct'))
    return false;
  if (isQuoted) return !/^(?:password|enter|please|must|invalid) /i.test(value);
  return (
    !/^pass$/i.test(name) &&
    word.length >= 5 &&
    !/\w\.\w|^(?:out|up|not|non|one|too)-/.test(word) &&
    ENDS_CLAUSE.test(after)
  );
}

const lookBack = ({ input, index }: RegExpExecArray): string => input.slice(Math.max(0, index - 80), index);

function valueAfter(label: RegExpExecArray): PiiSpan | undefined {
  const { input: text } = label;
  QUERY.lastIndex = label.index + label[0].length;
  if (QUERY.test(text)) return undefined;
  for (const [link, pattern] of LINKS) {
    pattern.lastIndex = label.index + label[0].length;
    if (!pattern.test(text)) continue;
    // A quote that touches the label closes it.
    if (link === 'none' && pattern.lastIndex === label.index + label[0].length && /[a-z]$/i.test(label[0])) continue;
    VALUE.lastIndex = pattern.lastIndex;
    const { 0: whole, 1: quoted, 2: bare = '' } = VALUE.exec(text) ?? [];
    // What follows a colon has been judged as the value already.
    if (!whole || (link === 'none' && bare.startsWith(':'))) continue;
    let value = quoted ?? bare.replace(AFTER_VALUE, '');
    if (!quoted && !value.includes('(')) value = value.replace(/\)$/, '');
    const start = VALUE.lastIndex - (quoted ? quoted.length + 1 : bare.length);
    const end = start + value.length;
    const isOnNextLine = text.slice(label.index, start).includes('\n');
    if (isOnNextLine && (!looksMadeUp(value) || /^[\w-]+[=:]/.test(bare))) continue;
    if (isSecret({ label, link, value, isQuoted: quoted !== undefined, after: text.slice(end, end + 12) }))
      return { kind: 'secret', start, end };
  }
  return undefined;
}

const VALUE_FIRST =
  /(?<![!-~])["'“]?([!#-&(-~]{6,40})["'”]?(?: (?:is|was|as) (?:my|the|our)(?: [a-z]{2,10})? |是我的)$/d;
const IN_COMPOUND = /^ (?:reset|manager|hint|policy|field|page|link|error)/i;

/** "Dragon42 is my password". */
function valueBefore(label: RegExpExecArray): PiiSpan | undefined {
  const [before, labelEnd] = [lookBack(label), label.index + label[0].length];
  const match = label[1] && !IN_COMPOUND.test(label.input.slice(labelEnd, labelEnd + 9)) && VALUE_FIRST.exec(before);
  if (!match || !looksMadeUp(match[1]!) || OTHER_THING.test(match[1]!)) return undefined;
  const start = label.index - before.length + match.indices![1]![0];
  return { kind: 'secret', start, end: start + match[1]!.length };
}

export function findPasswords(text: string, tables: Tables, found: PiiSpan[]): void {
  let hasLabel = false;
  eachMatch(LABEL, text, (label) => {
    hasLabel = true;
    if (!/word/i.test(label[0]) && HARMLESS.test(lookBack(label))) return;
    const span = valueAfter(label) ?? valueBefore(label);
    if (!span) return;
    found.push(span);
    LABEL.lastIndex = Math.max(LABEL.lastIndex, span.end);
  });
  for (const { column, start, end } of hasLabel ? tables.cells : []) {
    if (column === 'secret' && !isStandIn(text.slice(start, end))) found.push({ kind: 'secret', start, end });
  }
}
