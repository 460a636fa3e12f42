// Lets an operator look at runs and waits while the config is broken, which is when they most need to.
import { existsSync, readFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { isModule, shown } from '../../base/config/files.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import type { CommonOptions } from '../../kernel/cli/command.ts';
import { remark } from '../../kernel/cli/terminal.ts';
import { showStore } from '../../kernel/stores/open.ts';
import type { Harness } from '../api.ts';
import { type LoadedConfig, loadConfig } from '../config/load.ts';
import { deployLoaded, openHarness, type Project } from '../harness.ts';
import { configFile, loadProject } from './project.ts';

/** The keys that say where the records are, and what is masked in them. */
const NEEDED = ['store', 'key', 'pii', 'artifacts', 'archive'];
const NEEDED_BLOCK = new RegExp(`^(?:${NEEDED.join('|')}):.*(?:\\r?\\n(?:[ \\t#-].*)?$)*`, 'gm');
/** Without the others, a read fails. Without these, it would show the wrong store or too much. */
const STORE_OR_PII = /^[^#\n]*?\b(?:store|pii)["']?\s*[:,}]/m;

/** From a file that does not parse or load, unless it may name its store where that cannot be read. */
async function salvage(file: string): Promise<LoadedConfig | undefined> {
  const text = readFileSync(file, 'utf8');
  const blocks = isModule(file) ? [] : (text.match(NEEDED_BLOCK) ?? []);
  if (STORE_OR_PII.test(blocks.reduce((rest, block) => rest.replace(block, ''), text))) return undefined;
  const { parseYaml } = await import('../../base/config/yaml.ts');
  return parseYaml(blocks.join('\n') || '{}', file, shown(file));
}

async function deployStoreOnly(file: string): Promise<Project | undefined> {
  const loaded = await loadConfig(file).catch(() => salvage(file));
  if (!loaded || !isRecord(loaded.value)) return undefined;
  const value = Object.fromEntries(Object.entries(loaded.value).filter(([key]) => NEEDED.includes(key)));
  const project = await deployLoaded({ value, source: loaded.source });
  // A store that is not there yet would only say that it is empty.
  if (project.store === ':memory:' || (isAbsolute(project.store) && !existsSync(project.store))) return undefined;
  // Whether the store has gone back is for a whole config to settle, since that applies erasures and raises an alert.
  return { ...project, plugins: project.plugins.filter(({ name }) => name !== 'backup') };
}

async function loadToRead(options: CommonOptions): Promise<Project> {
  const file = configFile(options);
  try {
    return await loadProject(options, 'store');
  } catch (error) {
    const project = await deployStoreOnly(file).catch(() => undefined);
    if (project) {
      remark(`${messageOf(error)}\nThe config is broken, so this only reads ${showStore(project.store)}.`, 'yellow');
      return project;
    }
    if (!(error instanceof LongreinError) || !existsSync(file)) throw error;
    const hint = `${error.hint} To read a store meanwhile, pass --config a YAML file that has only its \`store\`.`;
    throw new LongreinError(error.code, messageOf(error), hint);
  }
}

/** As `withHarness`, for a command that only reads runs or waits. */
export async function withReader(
  options: CommonOptions,
  work: (harness: Pick<Harness, 'runs' | 'waits'>, project: Project) => Promise<void>,
): Promise<void> {
  const project = await loadToRead(options);
  const harness = await openHarness(project);
  try {
    await work(harness, project);
  } finally {
    await harness.close();
  }
}
