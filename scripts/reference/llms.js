// The manual's index in the form of https://llmstxt.org, with links that hold in a checkout and in node_modules.
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

export function llmsText() {
  const [summary] = /^Longrein is .*?(?=\n\n)/ms.exec(read('README.md'));
  const index = read('docs/README.md');
  // The form has one level of sections, each a list of links.
  const sections = index
    .slice(index.indexOf('\n## ') + 1)
    .replaceAll(/^## .*\n\n(?=###)/gm, '')
    .replaceAll(/^### /gm, '## ')
    .replaceAll(/(?<=\]\()[^)]+/g, (path) => posix.join('docs', path));
  const note =
    'Read the concepts before you write code with it. The links are relative to this file, which is also in the installed package.';
  return `# Longrein\n\n> ${summary.replaceAll('\n', ' ')}\n\n${note}\n\n${sections}`;
}
