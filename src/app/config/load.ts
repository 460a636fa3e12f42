import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isModule, shown, importModule, readYaml } from '../../base/config/files.ts';
import { objectSource, type Source } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';

const CONFIG_NAMES = [
  'longrein.yaml',
  'longrein.yml',
  ...['ts', 'mts', 'js', 'mjs'].map((end) => `longrein.config.${end}`),
];
export const findConfig = (folder: string): string | undefined =>
  CONFIG_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));

/** The config as it was written, not yet checked. */
export type LoadedConfig = { value: unknown; source: Source };

/** The variables under the keys `leftOut` of a YAML file need not be set. */
export async function loadConfig(config: unknown, leftOut?: readonly string[]): Promise<LoadedConfig> {
  if (typeof config !== 'string') return { value: config, source: objectSource('config') };
  const file = resolve(config);
  if (!isModule(file)) return readYaml(file, leftOut);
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
