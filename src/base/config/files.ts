// Reads the files that a config names: modules and YAML.
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { extname, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LongreinError, messageOf } from '../errors.ts';
import { decodeText } from '../text-file.ts';
import type { Source } from './source.ts';

const LARGEST_FILE_BYTES = 8 * 2 ** 20;

export const isModule = (path: string): boolean => /^\.[cm]?[jt]s$/.test(extname(path));

export const shown = (file: string): string => (relative('', file).startsWith('..') ? file : relative('', file));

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

export async function readYaml(file: string, leftOut?: readonly string[]): Promise<{ value: unknown; source: Source }> {
  requireFile(file, 'Check the path, or create a config with `longrein init`.');
  const { parseYaml } = await import('./yaml.ts');
  return parseYaml(decodeText(readFileSync(file), shown(file), 'invalid_config'), file, shown(file), leftOut);
}
