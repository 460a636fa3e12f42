// Node never loads one URL twice, so after a change the project's modules get new URLs. Packages keep theirs.
import { realpathSync } from 'node:fs';
import { createRequire, registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';

let root = '';
let generation = 0;

const isOwn = (url: string): boolean => url.startsWith(root) && !url.includes('/node_modules/', root.length - 1);

export function forgetModules(folder: string): void {
  root = pathToFileURL(`${realpathSync(folder)}/`).href;
  const { cache } = createRequire(import.meta.url);
  for (const file of Object.keys(cache)) if (isOwn(pathToFileURL(file).href)) delete cache[file];
  if (generation++ > 0) return;
  // Longrein may be in the folder too, and a second copy of it would not know the first one's errors and tools.
  const longrein = new URL('../../', import.meta.url).href;
  registerHooks({
    resolve(specifier, context, next) {
      const found = next(specifier, context);
      if (!isOwn(found.url) || found.url.startsWith(longrein) || !new Set(context.conditions).has('import'))
        return found;
      const url = new URL(found.url);
      url.searchParams.set('generation', String(generation));
      return { ...found, url: url.href };
    },
  });
}
