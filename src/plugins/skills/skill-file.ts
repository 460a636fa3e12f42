// A SKILL.md, as https://agentskills.io/specification defines it.
import { isNode } from 'yaml';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { decodeText } from '../../base/text-file.ts';
import { readYamlDocument } from '../../base/yaml.ts';

/** `departures` are from the specification, and do not keep the skill from working. */
export type SkillFile = { name: string; description: string; body: string; departures: string[] };

const USABLE_NAME = /^[\p{L}\p{N}][\p{L}\p{N} ._:-]{0,63}$/u;
const STANDARD_NAME = /^[\p{Ll}\p{Lo}\p{N}]+(-[\p{Ll}\p{Lo}\p{N}]+)*$/u;
const STANDARD_DESCRIPTION = 1024;
const LONGEST_DESCRIPTION = 4096;
const FENCE = /^---[ \t]*$/;
const EXAMPLE = 'Begin the file with a line of ---, then `name:` and `description:`, then another line of ---.';

/** Many published descriptions hold ": " without quotes, which YAML forbids and other agents accept. */
function withQuotes(line: string, next = ''): string {
  const text = /^description: +([^\s"'>|].*)$/.exec(line)?.[1];
  return text && /:( |$)/.test(text) && !/^\s+\S/.test(next) ? `description: ${JSON.stringify(text)}` : line;
}

export function parseSkillFile(bytes: Uint8Array, file: string, folderName: string): SkillFile {
  const wrong = (where: string, problem: string, hint: string): Error =>
    new LongreinError('invalid_config', `${where}: ${problem}.`, hint);
  const lines = decodeText(bytes, file, 'invalid_config').split('\n');
  const start = lines.findIndex((line) => line.trim() !== '');
  const top = `${file}:${Math.max(start, 0) + 1}`;
  if (!FENCE.test(lines[start] ?? '')) throw wrong(top, 'the skill has no front matter', EXAMPLE);
  const end = lines.findIndex((line, index) => index > start && FENCE.test(line));
  if (end < 0) throw wrong(top, 'the front matter never ends', 'Close it with a line of ---.');

  // With the lines above it, so that errors count lines as the file does.
  const front = lines.slice(0, end).map((line, index) => (index > start ? withQuotes(line, lines[index + 1]) : ''));
  const { document, at, toValue } = readYamlDocument(front.join('\n'), file);
  const fields = toValue();
  if (!isRecord(fields)) throw wrong(top, 'the front matter is not a map of keys and values', EXAMPLE);
  function required(key: string): [text: string, where: string] {
    const node: unknown = document.get(key, true);
    if (!isNode(node)) throw wrong(top, `the skill has no \`${key}\``, `Add \`${key}:\`, in lower case.`);
    const [value, where] = [(fields as Record<string, unknown>)[key], at(node.range?.[0])];
    if (typeof value !== 'string' || value.trim() === '')
      throw wrong(where, `\`${key}\` is empty, or is not text`, 'Write it in quotes.');
    return [value.replaceAll(/\s+/g, ' ').trim().toWellFormed(), where];
  }
  const [[name, nameAt], [description, descriptionAt]] = [required('name'), required('description')];
  if (!USABLE_NAME.test(name))
    throw wrong(nameAt, '`name` is not valid', 'Use up to 64 lower-case letters, digits and hyphens.');
  if (description.length > LONGEST_DESCRIPTION)
    throw wrong(
      descriptionAt,
      `\`description\` is over ${LONGEST_DESCRIPTION} characters`,
      'Move details to the body.',
    );

  const departures = [
    !STANDARD_NAME.test(name) && `${nameAt}: a skill's name should have only lower-case letters, digits and hyphens.`,
    name !== folderName && `${nameAt}: the skill "${name}" should be in a folder of that name.`,
    description.length > STANDARD_DESCRIPTION &&
      `${descriptionAt}: a skill's description should have at most ${STANDARD_DESCRIPTION} characters.`,
  ].filter((text) => text !== false);
  const body = lines.slice(end + 1).join('\n');
  return { name, description, body: body.trim(), departures };
}
