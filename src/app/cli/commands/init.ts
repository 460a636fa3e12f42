// Writes the project that is kept in examples/starter.
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { isModule } from '../../../base/config/files.ts';
import { LongreinError } from '../../../base/errors.ts';
import { isRecord, jsonOrText } from '../../../base/json.ts';
import { command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';
import { baseUrlOf, type Vendor, VENDORS } from '../../../models/vendors.ts';
import { findConfig } from '../../config/load.ts';
import { loadDotEnv } from '../project.ts';

const OLLAMA_TIMEOUT_MS = 1500;
const SCRIPTED = './scripted-model.mts';
const TEST = 'support.test.mts';
const IGNORED = ['node_modules/', '.env', '.longrein/'];

type Choice = { model: string; found: string };

async function askOllama(): Promise<Choice | undefined> {
  try {
    const reply = await fetch(`${baseUrlOf(VENDORS.ollama)}/models`, {
      signal: AbortSignal.timeout(OLLAMA_TIMEOUT_MS),
    });
    const { data } = (await reply.json()) as { data: { id: string }[] | null };
    const installed = data?.find(({ id }) => !id.includes('embed'))?.id;
    return installed ? { model: `ollama/${installed}`, found: 'Found Ollama.' } : undefined;
  } catch {
    return undefined;
  }
}

async function chooseModel(): Promise<Choice> {
  for (const [name, { keyVariable, otherKeyVariable, starterModel }] of Object.entries<Vendor>(VENDORS)) {
    const found = keyVariable && [keyVariable, otherKeyVariable].find((variable) => variable && process.env[variable]);
    if (found) return { model: `${name}/${starterModel}`, found: `Found ${found}.` };
  }
  return (await askOllama()) ?? { model: SCRIPTED, found: 'Found no API key and no model in Ollama.' };
}

const starter = (name: string): string =>
  readFileSync(join(import.meta.dirname, '../../../../examples/starter', name), 'utf8');

/** The text of each file, by its name. */
function filesFor(config: string, model: string): Record<string, string> {
  const template = starter(isModule(config) ? 'longrein.config.mts' : 'longrein.yaml');
  const files = {
    [config]: template,
    'tools.mts': starter('tools.mts'),
    [TEST]: starter(TEST).replace("'longrein.yaml'", () => quoted(config)),
  };
  if (model === SCRIPTED) return { ...files, [basename(SCRIPTED)]: starter(SCRIPTED) };
  const named = template
    .replace(/^.* A real model .*\n/m, '')
    .replace(/'?\.\/scripted-model\.mts'?/, () => quoted(model));
  return { ...files, [config]: named };
}

/** For YAML and TypeScript alike. */
const quoted = (text: string): string => (/['\\\n]/.test(text) ? JSON.stringify(text) : `'${text}'`);

const textOf = (file: string): string | undefined => (existsSync(file) ? readFileSync(file, 'utf8') : undefined);

function addToGitIgnore(folder: string): void {
  const file = join(folder, '.gitignore');
  const text = textOf(file) ?? '';
  const bare = (line: string): string => line.trim().replaceAll(/^\/|\/$/g, '');
  const listed = text.split('\n').map(bare);
  const missing = IGNORED.filter((line) => !listed.includes(bare(line)));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`);
}

/** Whether `npm test` now runs the test. A script of the project's own stays. */
function addTestScript(folder: string): boolean {
  const file = join(folder, 'package.json');
  const text = textOf(file) ?? '';
  const manifest = jsonOrText(text);
  if (!isRecord(manifest)) return false;
  const scripts = isRecord(manifest.scripts) ? manifest.scripts : {};
  if (typeof scripts.test === 'string' && !scripts.test.includes('no test specified')) return false;
  manifest.scripts = { ...scripts, test: 'node --test' };
  writeFileSync(file, `${JSON.stringify(manifest, undefined, /^[ \t]+/m.exec(text)?.[0] ?? 2)}\n`);
  return true;
}

/** npm puts Longrein's own copy where the project finds it, and pnpm does not. */
function findsZod(file: string): boolean {
  try {
    return Boolean(createRequire(resolve(file)).resolve('zod'));
  } catch {
    return false;
  }
}

async function init(options: CommonOptions & { ts?: boolean; model?: string }): Promise<void> {
  // Node reads a .ts file as CommonJS where package.json says so; .mts is a module anywhere.
  const file = options.config ?? (options.ts ? 'longrein.config.mts' : 'longrein.yaml');
  const folder = dirname(file);
  loadDotEnv(folder);
  const { model, found } = options.model ? { model: options.model, found: '' } : await chooseModel();
  const files = Object.entries(filesFor(basename(file), model)).map(([name, text]) => ({
    path: join(folder, name),
    text,
  }));
  const existing =
    (options.config === undefined && findConfig('.')) || files.find(({ path }) => existsSync(path))?.path;
  if (existing) {
    const hint = 'Edit it, or start in another folder with --config FOLDER/longrein.yaml.';
    throw new LongreinError('config_exists', `${existing} exists already.`, hint);
  }
  mkdirSync(folder, { recursive: true });
  for (const { path, text } of files) writeFileSync(path, text, { flag: 'wx' });
  addToGitIgnore(folder);
  const runsTest = addTestScript(folder) && folder === '.' ? 'npm test' : `node --test ${join(folder, TEST)}`;
  const written = [...files.map(({ path }) => path), join(folder, '.gitignore')];
  if (options.json) return printJson({ file, model, files: written });

  const uses =
    model === SCRIPTED
      ? `A scripted model stands in until you name a real one in ${file}.`
      : `The agent uses the model ${model}.`;
  const next = [
    ...(findsZod(file) ? [] : ['npm install zod']),
    `npx longrein run ${options.config ? `--config ${file} ` : ''}"Refund order 17"`,
    runsTest,
  ];
  print(`${found} ${uses}\nWrote ${written.join(', ')}. Next:\n\n  ${next.join('\n  ')}`.trimStart());
}

export const initCommand = command('init', 'write a small project: an agent, its tools and a test')
  .option('--ts', 'write the config in TypeScript')
  .option('--model <vendor/model>', 'use this model; by default one that this machine can reach, or a scripted one')
  .action(init);
