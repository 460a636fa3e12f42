import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { builtInCommands } from '../../src/app/cli/main.ts';
import { ROOT } from '../support/needs.ts';
import { pages } from './pages.ts';

/** As GitHub makes them. */
const anchorsOf = (path) =>
  [...(pages.find((page) => page.path === path)?.prose.matchAll(/^#+ (.*)/gm) ?? [])].map(([, title]) =>
    title
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = ({ path, prose }) =>
  [...prose.replaceAll(/`.*?`/g, '').matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([link, file, anchor]) => ({
    where: `${path}: ${link.slice(1)}`,
    target: file ? join(dirname(path), file) : path,
    anchor,
  }));

test('every link leads to a file, and to a heading that it has', () => {
  const broken = pages
    .flatMap(linksOf)
    .filter(({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)));
  expect(broken.map(({ where }) => where)).toEqual([]);
});

test('every page of the manual is linked from another', () => {
  const linked = pages.flatMap((page) => linksOf(page).flatMap(({ target }) => (target === page.path ? [] : target)));
  expect(pages.map(({ path }) => path).filter((path) => path.startsWith('docs/') && !linked.includes(path))).toEqual(
    [],
  );
});

test('the index, and so llms.txt, lists every page', () => {
  const listed = linksOf(pages.find(({ path }) => path === 'docs/README.md')).map(({ target }) => target);
  const english = pages.map(({ path }) => path).filter((path) => /^docs\/(?!zh-CN|README)/.test(path));
  expect(english.filter((path) => !listed.includes(path))).toEqual([]);
});

test.for(['README.zh-CN.md', ...['quickstart', 'tutorial', 'concepts'].map((name) => `docs/zh-CN/${name}.md`)])(
  '%s has the code and the sections of its English page',
  (chinese) => {
    const [ours, theirs] = [chinese, chinese.replace(/[./]zh-CN/, '')].map((wanted) => {
      const { blocks, prose } = pages.find(({ path }) => path === wanted);
      return { blocks, outline: prose.match(/^(#+|\||-|\d\.)(?= )/gm) };
    });
    expect(ours).toEqual(theirs);
  },
);

const COMMANDS = await builtInCommands();

function isRightCall(words, commands = COMMANDS) {
  const [name, ...rest] = words;
  const command = commands.find((each) => each.name() === name);
  if (!command) return false;
  const below = command.commands;
  if (below.length > 0 && /^[a-z-]+$/.test(rest[0] ?? '') && !rest[0].startsWith('-')) return isRightCall(rest, below);
  const known = [command, ...below].flatMap(({ options }) => options.map(({ long }) => long));
  return rest.flatMap((word) => /^\[?(--[a-z-]+)/.exec(word)?.[1] ?? []).every((option) => known.includes(option));
}

test('every `longrein …` names a command and options that exist', () => {
  const calls = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/(?:^|`|npx |\$\()longrein ([a-z][^`\n#|>)&]*)/gm)].map(([, call]) => ({ path, call })),
  );
  expect(calls.length).toBeGreaterThan(50);
  expect(calls.filter(({ call }) => !isRightCall(call.trim().split(/\s+/)))).toEqual([]);
});

test('every config key has a meaning', () => {
  const { text } = pages.find(({ path }) => path === 'docs/reference/config.md');
  expect(text.match(/^\| `.*\| +\|$/gm) ?? []).toEqual([]);
});

test('the reference is as the source gives it', () => {
  const { status, stderr } = spawnSync(process.execPath, ['scripts/reference.js', '--check'], { cwd: ROOT });
  expect(status, String(stderr)).toBe(0);
});
