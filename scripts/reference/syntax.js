// The source as syntax trees.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseSync } from 'rolldown/utils';

const SOURCE = join(import.meta.dirname, '../../src');

/** All of a tree's nodes, each with its `parent` and `file`. */
function collect(node, parent, file) {
  const children = Object.values(node).flat();
  file.nodes.push(Object.assign(node, { parent, file }));
  for (const child of children) if (typeof child?.type === 'string') collect(child, node, file);
}

export const files = globSync('**/*.ts', { cwd: SOURCE })
  .filter((path) => !path.endsWith('.test.ts'))
  .toSorted()
  .map((name) => {
    const path = join(SOURCE, name);
    const text = readFileSync(path, 'utf8');
    const { program, comments } = parseSync(path, text);
    const file = { path, text, comments, nodes: [] };
    collect(program, undefined, file);
    return file;
  });

export const nodes = files.flatMap((file) => file.nodes);

export function docCommentOf({ file, start }) {
  const comment = file.comments.findLast(({ end }) => end <= start);
  if (!comment?.value.startsWith('*') || file.text.slice(comment.end, start).trim()) return undefined;
  return comment.value
    .replaceAll(/(^|\n)\s*\*/g, ' ')
    .replaceAll(/\s+/g, ' ')
    .trim();
}
