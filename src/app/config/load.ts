import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, extname, join, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { decodeText } from '../../base/text-file.ts';
import { objectSource, type Source } from '../../base/config/source.ts';

const CONFIG_NAMES = [
  'longrein.yaml',
  'longrein.yml',
  ...['ts', 'mts', 'js', 'mjs'].map((end) => `longrein.config.${end}`),
];
const LARGEST_FILE_BYTES = 8 * 2 ** 20;

export const isModule = (path: string): boolean => /^\.[cm]?[jt]s$/.test(extname(path));

const shown = (file: string): string => (relative('', file).startsWith('..') ? file : relative('', file));

export const findConfig = (folder: string): string | undefined =>
  CONFIG_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));

function requireFile(file: string, hint: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new LongreinError('invalid_config', `There is no file ${shown(file)}.`, hint);
  if (stats.size > LARGEST_FILE_BYTES) throw new LongreinError('invalid_config', `${shown(file)} is over 8 MB.`, hint);
}

export async function importModule(file: string): Promise<Record<string, unknown>> {
  requireFile(file, 'A relative path starts at the config file.');
  try {
    // Node remembers where a link led, and the link may have been swapped since.
    return (await import(pathToFileURL(realpathSync(file)).href)) as Record<string, unknown>;
  } catch (cause) {
    if (cause instanceof LongreinError) throw cause;
    const line = cause instanceof Error ? cause.stack?.split(file)[1]?.match(/^(?:\?\S+?)?(:\d+)/)?.[1] : undefined;
    const problem = `${shown(file)}${line ?? ''} could not be loaded: ${messageOf(cause)}`;
    throw new LongreinError('invalid_config', problem, `Run \`node ${shown(file)}\` to see the whole error.`, {
      cause,
    });
  }
}

export async function readYaml(file: string): Promise<{ value: unknown; source: Source }> {
  requireFile(file, 'Check the path, or create a config with `longrein init`.');
  const { parseYaml } = await import('../../base/config/yaml.ts');
  return parseYaml(decodeText(readFileSync(file), shown(file), 'invalid_config'), file, shown(file));
}

/** The config as it was written, not yet checked. */
export async function loadConfig(config: unknown): Promise<{ value: unknown; source: Source }> {
  if (typeof config !== 'string') return { value: config, source: objectSource('config') };
  const file = resolve(config);
  if (!isModule(file)) return readYaml(file);
  const { default: value } = await importModule(file);
  if (value === undefined) {
    throw new LongreinError(
      'invalid_config',
      `${shown(file)} has no default export.`,
      'End it with `export default defineConfig({ … })`.',
    );
  }
  return { value, source: objectSource(shown(file), dirname(file)) };
}
