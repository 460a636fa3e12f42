// YAML within limits, for configs, OpenAPI documents and front matter.
import { type Document, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { LongreinError, messageOf } from './errors.ts';
import { nestsDeeperThan } from './json.ts';
import { DEEPEST_DOCUMENT, findExcess } from './size.ts';

/** With its aliases written out. */
const LONGEST_DOCUMENT = 32 * 2 ** 20;
const MOST_VALUES = 1_000_000;
const MOST_ALIASES = 10_000;

const USUAL_HINT =
  'Indent with spaces, and put quotes around text that holds ": ", " #" or starts with a bracket, * or &.';
// What copying from a page or a chat brings along, and the parser's own words do not name.
const PASTED: [RegExp, string][] = [
  [/^```/m, 'Remove the lines of ``` that came with it.'],
  [
    /^ *(?:(?:- )?[\w-]+:|-)?\u00a0/m,
    'It holds no-break spaces, which look like spaces. Replace them with plain ones.',
  ],
  [/^ *\t/m, 'It is indented with tabs. Replace them with spaces.'],
  [/^ *\/\//m, 'A comment starts with #, not with //.'],
];

/** The parser takes hundreds of bytes for each, so they are counted first. */
const hasTooManyValues = (text: string): boolean =>
  text.length > MOST_VALUES &&
  !text
    .matchAll(/[\n,[{]/g)
    .drop(MOST_VALUES)
    .next().done;

/** `at` gives the file and line of an offset. `toValue` follows the aliases. */
export function readYamlDocument(text: string, shownAs: string) {
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => `${shownAs}:${lineCounter.linePos(offset).line}`;
  const wrong = (problem: string, hint: string): Error => new LongreinError('invalid_config', `${problem}.`, hint);
  if (hasTooManyValues(text)) throw wrong(`${shownAs} has over a million lines and values`, 'Split it.');
  // With room for brackets in prose that never close.
  if (nestsDeeperThan(text, 4 * DEEPEST_DOCUMENT))
    throw wrong(`${shownAs} is nested over ${DEEPEST_DOCUMENT} levels deep`, 'Flatten it.');

  // The parser would compare each key with all before it.
  const options = { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false, logLevel: 'error' } as const;
  // YAML counts a lone CR as a line break, and the parser does not.
  const document: Document = parseDocument(text.replaceAll(/\r(?!\n)/g, '\n'), options);
  const [error] = document.errors;
  if (error)
    throw wrong(`${at(error.pos[0])}: ${error.message}`, PASTED.find(([sign]) => sign.test(text))?.[1] ?? USUAL_HINT);
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { value, range } of items.map(({ key }) => key).filter(isScalar)) {
        if (seen.has(value)) throw wrong(`${at(range?.[0])}: "${String(value)}" is given twice`, 'Keep one of them.');
        seen.add(value);
      }
    },
  });

  function toValue(): unknown {
    try {
      const value: unknown = document.toJS({ maxAliasCount: MOST_ALIASES });
      const excess = findExcess(value, LONGEST_DOCUMENT, DEEPEST_DOCUMENT);
      if (excess) throw new Error(`it is ${excess}`);
      return value;
    } catch (cause) {
      throw wrong(`${shownAs}: ${messageOf(cause)}`, 'Check its anchors and aliases.');
    }
  }
  return { document, at, toValue };
}
