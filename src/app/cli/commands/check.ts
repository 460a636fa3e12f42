import { globSync } from 'node:fs';
import { join } from 'node:path';
import { readPromptFile } from '../../../plugins/prompts/file.ts';
import { checkStoreKey } from '../../../kernel/stores/open.ts';
import { concernsOfConfig } from '../concerns.ts';
import { command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { atRevision, configFile, digestFolderOf, loadProject } from '../project.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';

/** A node reads a prompt only when a run asks for it, which is too late for a gate. */
async function checkPrompts(folder: string): Promise<void> {
  for (const file of globSync(['*.md', 'scenarios/*.md'], { cwd: folder })) await readPromptFile(join(folder, file));
}

export const checkCommand = command('check', 'check the config, without opening the store or calling anything')
  .option('--no-keys', "don't ask for the master key and the models' API keys, as in CI")
  .action(async (options: CommonOptions & { keys: boolean }) => {
    const deployment = await loadProject(options, options.keys ? 'models' : 'store');
    if (!options.keys) atRevision(deployment, await digestFolderOf(configFile(options)));
    const { store, key, routes, tools, agents, workflows, revision } = deployment;
    const promptFolder = deployment.wiring.prompts.provides.folder;
    await tools.close();
    if (options.keys) checkStoreKey(store, key);
    if (promptFolder) await checkPrompts(promptFolder);
    const names = {
      models: [...routes.keys()],
      tools: tools.names(),
      agents: [...agents.keys()],
      workflows: [...workflows.keys()],
    };
    const warnings = concernsOfConfig(deployment);
    if (options.json) return printJson({ ok: true, revision, ...names, warnings });
    print('The config is valid.');
    if (revision) print(`  revision: ${revision}`);
    for (const [kind, list] of Object.entries(names)) if (list.length > 0) print(`  ${kind}: ${list.join(', ')}`);
    for (const warning of warnings) print(`Warning: ${warning}`);
  });
