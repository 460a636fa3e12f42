// Reads `plugins` ahead of the rest of the config, whose schema depends on them.
import { resolve } from 'node:path';
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { importModule } from '../../base/config/files.ts';
import { configError, type Source } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import { squeeze } from '../../base/spelling.ts';
import type { AnyPlugin } from './types.ts';

const isPlugin = (value: unknown): value is AnyPlugin => isRecord(value) && value.isPlugin === true;

export const pluginsSchema = field.listOf(
  field.readAs('a result of `definePlugin`, or the path of a module that exports one by default', (value) =>
    isPlugin(value) || (typeof value === 'string' && value.trim() !== '') ? value : undefined,
  ),
);

export async function loadPlugins(config: Record<string, unknown>, source: Source): Promise<AnyPlugin[]> {
  const written = Object.entries(config).filter(([key]) => squeeze(key) === 'plugins');
  if (written.length === 0) return [];
  const { plugins = [] } = check(
    z.strictObject({ plugins: pluginsSchema.optional() }),
    Object.fromEntries(written),
    source,
  );
  const loaded: AnyPlugin[] = [];
  for (const [index, entry] of plugins.entries()) {
    const plugin = isPlugin(entry) ? entry : (await importModule(resolve(source.folder, entry))).default;
    if (!isPlugin(plugin)) {
      const hint = 'End it with `export default definePlugin({ … })`.';
      throw configError(source, ['plugins', index], `${entry as string} exports no plug-in by default.`, hint);
    }
    loaded.push(plugin);
  }
  return loaded;
}
