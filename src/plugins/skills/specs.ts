// What the model is told of its skills.
import type { ToolSpec } from '../../models/model.ts';
import type { Skill } from './library.ts';

export const LOAD_SKILL = 'load_skill';
export const RUN_SCRIPT = 'run_skill_script';

const MOST_FILES_LISTED = 100;

export const isScript = (path: string): boolean => /\.(py|sh|bash|[cm]?[jt]s)$/i.test(path);

export const LOAD_SPEC: ToolSpec = {
  name: LOAD_SKILL,
  description: "Gives a skill's instructions or, with `file`, one of its files.",
  inputSchema: {
    type: 'object',
    properties: { name: { type: 'string' }, file: { type: 'string', description: 'A path within the skill.' } },
    required: ['name'],
  },
};

const texts = (description: string) => ({ type: 'array', items: { type: 'string' }, description });

export const SCRIPT_SPEC: ToolSpec = {
  name: RUN_SCRIPT,
  description:
    "Runs a skill's Python, Bash or Node.js script in a fresh copy of the skill's folder, with no network. " +
    'You get back what it prints and the files that it writes there.',
  inputSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', description: "The skill's name." },
      script: { type: 'string', description: 'A path within the skill.' },
      args: texts('Its arguments. No shell reads them.'),
      stdin: { type: 'string' },
      files: texts('The ids of artifacts to put into the folder.'),
    },
    required: ['name', 'script'],
  },
};

export const SCRIPT_RESULT = {
  type: 'object',
  properties: {
    output: { type: 'string' },
    files: { type: 'array', items: { properties: { id: { type: 'string' }, name: { type: 'string' } } } },
  },
  required: ['output', 'files'],
};

/** Each description is one line in quotes, so that it cannot pass for more of the instructions. */
export const catalogOf = (skills: readonly Skill[]): string =>
  [
    `You have these skills. When one fits the task, call ${LOAD_SKILL} with its name first, and follow it.`,
    ...skills.map(({ name, description }) => `- ${name}: ${JSON.stringify(description)}`),
  ].join('\n');

export function instructionsOf({ body, files }: Skill): string {
  const paths = [...files.keys()].filter((path) => !/^skill\.md$/i.test(path));
  if (paths.length === 0) return body || 'The skill has no more than its description.';
  const more = paths.length > MOST_FILES_LISTED ? ` and ${paths.length - MOST_FILES_LISTED} more` : '';
  return `${body}\n\nThe skill's files: ${JSON.stringify(paths.slice(0, MOST_FILES_LISTED))}${more}`;
}
