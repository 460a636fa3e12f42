import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/needs.ts';

const FENCE = /^```(\w*)\n(.*?)^```$/gms;

export const pages = globSync(['*.md', 'docs/**/*.md', '{examples,deploy}/*/README.md'], { cwd: ROOT })
  .toSorted()
  .map((path) => {
    const text = readFileSync(join(ROOT, path), 'utf8');
    return { path, text, blocks: text.match(FENCE) ?? [], prose: text.replaceAll(FENCE, '') };
  });

/** The Chinese pages have the same code as the English ones. */
export const examplesIn = (language: string) =>
  pages
    .filter(({ path }) => !path.includes('zh-CN'))
    .flatMap(({ path, text }) =>
      [...text.matchAll(FENCE)]
        .filter((found) => found[1] === language)
        .map((found) => ({ place: `${path}:${text.slice(0, found.index).split('\n').length}`, code: found[2] })),
    );

/** The first example that has these words. */
export const exampleWith = (words: string, language = 'ts'): string =>
  examplesIn(language).find(({ code }) => code.includes(words)).code;
