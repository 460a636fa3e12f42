// Node 20 has no `globSync` to import by name, and must get as far as being told that it is too old.
import fs, { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Checks } from '../../kernel/plugin/plugin.ts';
import { readPromptFile } from './file.ts';

export const promptChecks = (agents: ReadonlyMap<string, { prompt?: string }>, folder: string | undefined): Checks => ({
  // A prompt with no file is no error, since it may have been published to the store.
  warnings: () =>
    [...agents].flatMap(([name, { prompt }]) => {
      if (prompt === undefined || (folder && existsSync(join(folder, `${prompt}.md`)))) return [];
      const lack = folder ? `there is no ${join(folder, prompt)}.md` : 'no folder is set as `prompts`';
      return `agents.${name} has the prompt "${prompt}", but ${lack}. Its runs fail unless that prompt has been published.`;
    }),
  // A node reads a prompt only when a run asks for it, which is too late for a gate.
  async files() {
    if (!folder) return;
    for (const file of fs.globSync(['*.md', 'scenarios/*.md'], { cwd: folder }))
      await readPromptFile(join(folder, file));
  },
});
