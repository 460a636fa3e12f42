import { dirname } from 'node:path';
import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import { LongreinError, messageOf } from '../errors.ts';
import { squeeze } from '../spelling.ts';
import type { Path, Source } from './source.ts';

// `$${` stands for a literal `${`.
const VARIABLE = /\$(\$)?\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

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
];

/** Parses a YAML file and fills in `${ENV}`. That happens after parsing, so a variable's value stays text. */
export function parseYaml(text: string, file: string, shownAs: string): { value: unknown; source: Source } {
  const lines = new LineCounter();
  // YAML counts a lone CR as a line break, and the parser does not.
  const document = parseDocument(text.replaceAll(/\r(?!\n)/g, '\n'), {
    lineCounter: lines,
    merge: true,
    prettyErrors: false,
  });
  const at = (offset = 0): string => `${shownAs}:${lines.linePos(offset).line}`;
  const [error] = document.errors;
  if (error) {
    const [, hint = USUAL_HINT] = PASTED.find(([sign]) => sign.test(text)) ?? [];
    throw new LongreinError('invalid_config', `${at(error.pos[0])}: ${error.message}.`, hint);
  }

  visit(document, {
    Scalar(role, node) {
      if (role === 'key' || typeof node.value !== 'string') return;
      node.value = node.value.replaceAll(VARIABLE, (whole, escaped: unknown, name: string, fallback?: string) => {
        const value = escaped ? whole.slice(1) : process.env[name] || (fallback ?? process.env[name]);
        if (value !== undefined) return value;
        const hint = `Set it, give a default as \${${name}:-value}, or write $\${${name}} for the text itself.`;
        throw new LongreinError('invalid_config', `${at(node.range?.[0])}: the variable ${name} is not set.`, hint);
      });
    },
  });

  function locate(path: Path): string {
    let node: unknown = document.contents;
    let offset = 0;
    for (const key of path) {
      if (isAlias(node)) node = node.resolve(document);
      const pair =
        isMap(node) &&
        node.items.findLast((item) => isScalar(item.key) && squeeze(String(item.key.value)) === squeeze(String(key)));
      const marker: unknown = pair ? pair.key : isSeq(node) && node.items[Number(key)];
      if (!isNode(marker)) break;
      offset = marker.range?.[0] ?? offset;
      node = pair ? pair.value : marker;
    }
    return at(offset);
  }

  try {
    return { value: document.toJS(), source: { folder: dirname(file), isYaml: true, locate } };
  } catch (cause) {
    throw new LongreinError('invalid_config', `${shownAs}: ${messageOf(cause)}.`, 'Check its anchors and aliases.', {
      cause,
    });
  }
}
