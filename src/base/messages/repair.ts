// Mends the syntax of a model's JSON. General repair libraries also close what was cut off and fill gaps with null,
// which would turn half a call into a whole one. Here every value and every bracket must be the model's own.
import { parseJson } from '../json.ts';

const LONGEST_REPAIRED = 2 ** 20;
const FENCED = /^```\w*\s([^]*)```$/;
const TOKEN =
  /(?<gap>\s+|\/\/.*|\/\*[^]*?\*\/)|(?<quoted>"[^"\\]*(?:\\[^][^"\\]*)*"|'[^'\\]*(?:\\[^][^'\\]*)*'|“[^”]*”)|(?<word>[\p{L}\p{N}_$.+-]+)|[{}[\]:,：，]/guy;
const CONSTANTS = new Map(Object.entries({ True: 'true', False: 'false', None: 'null', '：': ':', '，': ',' }));

/** An escape that JSON lacks is left to fail, since `"C:\new\dir"` could mean two things. */
function requote(quoted: string): string {
  const inner = quoted.slice(1, -1).replaceAll(/\\[^]|["\p{Cc}]/gu, (found) => {
    if (found === "\\'") return "'";
    return found.length === 2 ? found : JSON.stringify(found).slice(1, -1);
  });
  return `"${inner}"`;
}

function tokenize(text: string): string[] | undefined {
  const tokens: string[] = [];
  let read = 0;
  for (const { 0: token, groups = {} } of text.matchAll(TOKEN)) {
    read += token.length;
    if (!groups.gap) tokens.push(groups.quoted ? requote(token) : (CONSTANTS.get(token) ?? token));
  }
  return read === text.length ? tokens : undefined;
}

function mend(token: string, index: number, tokens: readonly string[]): string {
  const [before = '{', after] = [tokens[index - 1], tokens[index + 1]];
  if (token === ',' && (after === '}' || after === ']') && before !== '[') return '';
  // The space keeps `1 000` from becoming one number.
  if (after !== ':') return `${token} `;
  const isQuoted = token.startsWith('"');
  // In `{"amount": 1,234: 5}` nothing says that 234 is a name.
  const key = isQuoted || !/^[\p{L}_$]/u.test(token) ? token : `"${token}"`;
  return isQuoted && before !== '{' && before !== ',' ? `,${key}` : key;
}

/**
 * `text` if it is JSON, else its mended form, else nothing. Mends code fences, comments, single and curly quotes, bare
 * keys, raw line breaks in strings, trailing commas, a missing comma before a key, and Python's constants.
 */
export function repairJson(text: string): string | undefined {
  if (parseJson(text) !== undefined) return text;
  if (text.length > LONGEST_REPAIRED) return undefined;
  const trimmed = text.trim();
  const mended = tokenize(FENCED.exec(trimmed)?.[1] ?? trimmed)
    ?.map(mend)
    .join('');
  return mended !== undefined && parseJson(mended) !== undefined ? mended : undefined;
}

/** A call's arguments as the JSON that the model meant, or as they are. Some models encode them twice. */
export function repairArguments(text: string): string {
  const parsed = parseJson(text);
  if (typeof parsed === 'string') return (parsed.trimStart().startsWith('{') && repairJson(parsed)) || text;
  return parsed === undefined ? (repairJson(text) ?? text) : text;
}
