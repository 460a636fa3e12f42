import { dirname } from 'node:path';
import { isAlias, isMap, isNode, isScalar, isSeq, visit } from 'yaml';
import { LongreinError } from '../errors.ts';
import { squeeze } from '../spelling.ts';
import { readYamlDocument } from '../yaml.ts';
import type { Path, Source } from './source.ts';

// `$${` stands for a literal `${`.
const VARIABLE = /\$(\$)?\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** Parses a YAML file and fills in `${ENV}`. That happens after parsing, so a variable's value stays text. */
export function parseYaml(
  text: string,
  file: string,
  shownAs: string,
  leftOut: readonly string[] = [],
): { value: unknown; source: Source } {
  const { document, at, toValue } = readYamlDocument(text, shownAs);
  if (isMap(document.contents)) for (const key of leftOut) document.delete(key);

  visit(document, {
    Scalar(role, node) {
      if (role === 'key' || typeof node.value !== 'string') return;
      node.value = node.value.replaceAll(VARIABLE, (whole, escaped: unknown, name: string, fallback?: string) => {
        const value = escaped ? whole.slice(1) : process.env[name] || (fallback ?? process.env[name]);
        if (value !== undefined) return value;
        const hint = `Set it (the command line also reads a .env beside the config), give a default as \${${name}:-value}, or write $\${${name}} for the text itself.`;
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

  return { value: toValue(), source: { folder: dirname(file), isYaml: true, locate } };
}
