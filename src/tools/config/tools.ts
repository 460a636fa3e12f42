import { resolve } from 'node:path';
import type * as z from 'zod';
import type { Clock } from '../../base/clock.ts';
import { isModule } from '../../base/config/files.ts';
import { configError, type Source } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import type { RevisionCode } from '../../sandbox/revision-code.ts';
import { ToolCatalog } from './catalog.ts';
import { importDefinitions, stampFiles } from './files.ts';
import type { Kinds } from './kinds.ts';
import type { toolSchema } from './schema.ts';

export { toolSchema } from './schema.ts';
export type { ToolConfig } from './types.ts';

async function addPath(catalog: ToolCatalog, written: string, index: number, source: Source): Promise<void> {
  const wrong = (problem: string, hint: string): Error => configError(source, ['tools', index], problem, hint);
  const path = resolve(source.folder, written);
  if (isModule(path)) {
    const definitions = await importDefinitions(path, source);
    if (definitions.length > 0) return catalog.add(definitions);
    throw wrong(`${written} exports no tool.`, 'Export the results of `defineTool` from it.');
  }
  const stamps = await stampFiles(path).catch((error: unknown) => {
    throw wrong(`${written} cannot be read: ${messageOf(error)}.`, 'A relative path starts at the config file.');
  });
  await catalog.addFiles(path, stamps);
}

/** The result may hold connections and processes, so it must be closed. */
export async function buildTools(
  entries: z.output<typeof toolSchema>[],
  retry: RetryPolicy,
  source: Source,
  given: { clock: Clock; log: Log; kinds: Kinds; code?: RevisionCode },
): Promise<ToolCatalog> {
  const catalog = new ToolCatalog({ retry, ...given });
  try {
    for (const [index, entry] of entries.entries()) {
      if (typeof entry === 'string') await addPath(catalog, entry, index, source);
      else await catalog.add([{ entry, source, path: ['tools', index] }]);
    }
    catalog.open();
    return catalog;
  } catch (error) {
    await catalog.close();
    throw error;
  }
}
