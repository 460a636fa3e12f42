// Makes the shared knowledge of one name what a folder now holds.
import { basename, resolve } from 'node:path';
import type { Act, Library } from './library.ts';
import { invalid } from './requests.ts';
import { readFolder } from './store/folder.ts';
import type { Draft } from './store/memory.ts';

const PASSAGES_PER_COMMIT = 2000;

export async function loadFolder(
  library: Library,
  act: Act,
  folder: string,
  given: { roles?: string[]; name?: string },
) {
  const path = resolve(folder);
  const { roles, name = basename(path) } = given;
  const drafts = (await readFolder(path)).map(({ file, number, text }): Draft => {
    const source = { by: 'file', file: `${name}/${file}` } as const;
    return { id: `${source.file}#${number}`, tier: 'knowledge', text, roles, source };
  });
  const { entries } = await library.shelfOf(act.user, true);
  // By any version, since a passage that was corrected no longer names its file.
  const earlier = entries.filter(({ card }) => card.scope.file?.startsWith(`${name}/`));
  const limitedTo = earlier.find(({ card, supersededBy }) => card.scope.roles && !supersededBy)?.card.scope.roles;
  if (limitedTo && !roles) {
    throw invalid(
      `"${name}" is limited to ${limitedTo.join(', ')}, and loading it with no roles would show it to every user.`,
      'Give the roles again (`--for ROLE`). To open it to all, load it under another `name`.',
    );
  }
  for (let from = 0; from < drafts.length; from += PASSAGES_PER_COMMIT)
    await library.save(act, drafts.slice(from, from + PASSAGES_PER_COMMIT));
  const stale = new Set(earlier.map(({ card }) => card.id)).difference(new Set(drafts.map(({ id }) => id!)));
  await library.remove(act, [...stale], true);
  await library.meaning?.embed(await library.shelfOf(act.user, true));
  return { passages: drafts.length, removed: stale.size };
}
