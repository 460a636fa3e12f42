import { readFile, stat } from 'node:fs/promises';
import { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { decodeText } from '../../base/text-file.ts';
import { CANARY, readShare } from './release.ts';

/** `share` is that of the sessions that are to get this text. */
export type WrittenPrompt = { text: string; share: number };

export const LARGEST_PROMPT_BYTES = 2 ** 20;

const FRONT_MATTER = /^---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;

const broken = (where: string, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_prompt', `${where} ${problem}.`, hint);

/** The text as it is sent. */
export function checkPromptText(where: string, text: unknown): string {
  if (typeof text !== 'string' || text.trim() === '') throw broken(where, 'is empty', "Write the prompt's text.");
  if (Buffer.byteLength(text) > LARGEST_PROMPT_BYTES) throw broken(where, 'is over 1 MB', 'Shorten it.');
  if (text.includes('\0')) throw broken(where, 'is not UTF-8 text', 'Save it as plain text in UTF-8.');
  if (/^<{7} /m.test(text) && /^>{7} /m.test(text)) throw broken(where, 'holds a merge conflict', 'Resolve it.');
  return text.trim().toWellFormed();
}

async function readFrontMatter(file: string, yaml: string): Promise<number> {
  const fields = await import('../../base/yaml.ts')
    .then(({ readYamlDocument }) => readYamlDocument(yaml, file).toValue() ?? {})
    .catch(() => undefined);
  const hint = 'Between the two lines of ---, write only `canary:` and `description:`.';
  if (!isRecord(fields)) throw broken(file, 'has front matter that is not a YAML map', hint);
  // A misspelt `canary` must not give the text to everyone.
  const stray = Object.keys(fields).find((key) => key !== 'canary' && key !== 'description');
  if (stray) throw broken(file, `has the unknown key "${stray}" in its front matter`, hint);
  const share = readShare('canary' in fields ? fields.canary : false);
  if (share === undefined) throw broken(file, 'has a wrong `canary`', `It must be ${CANARY}.`);
  return share;
}

async function readText(file: string): Promise<string | undefined> {
  try {
    if ((await stat(file)).size > LARGEST_PROMPT_BYTES) throw new Error('it is over 1 MB');
    return decodeText(await readFile(file), 'it', 'invalid_prompt');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw broken(file, `cannot be read: ${messageOf(error)}`, 'Save it as plain text in UTF-8.');
  }
}

/** Returns nothing when there is no such file. */
export async function readPromptFile(file: string): Promise<WrittenPrompt | undefined> {
  const content = (await readText(file))?.trimStart();
  if (content === undefined) return undefined;
  const [front = '', yaml] = FRONT_MATTER.exec(content) ?? [];
  if (!front && /^---\s*\n\s*canary\b/.test(content))
    throw broken(file, 'has front matter that never ends', 'Close it with a line of ---.');
  const text = checkPromptText(file, content.slice(front.length));
  return { text, share: yaml === undefined ? 1 : await readFrontMatter(file, yaml) };
}
