import { command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';
import { checkStoreKey } from '../../../kernel/stores/open.ts';
import { concernsOfConfig } from '../concerns.ts';
import { loadProject } from '../project.ts';
import { describeUpgrades, upgradesOf } from '../upgrades.ts';

export const checkCommand = command('check', 'check the config, without opening the store or calling anything')
  .option('--no-keys', "don't ask for the master key and the models' API keys, as in CI")
  .action(async (options: CommonOptions & { keys: boolean }) => {
    const deployment = await loadProject(options, options.keys ? 'models' : 'store', true);
    const { store, key, routes, tools, agents, workflows, revision } = deployment;
    await tools.close();
    if (options.keys) checkStoreKey(store, key);
    for (const { checks } of deployment.plugins) await checks?.files?.();
    const names = {
      models: [...routes.keys()],
      tools: tools.names(),
      agents: [...agents.keys()],
      workflows: [...workflows.keys()],
    };
    const warnings = concernsOfConfig(deployment);
    const upgrades = upgradesOf(deployment);
    if (options.json) return printJson({ ok: true, revision, ...names, warnings, upgrades });
    print('The config is valid.');
    if (revision) print(`  revision: ${revision}`);
    for (const [kind, list] of Object.entries(names)) if (list.length > 0) print(`  ${kind}: ${list.join(', ')}`);
    for (const warning of warnings) print(`Warning: ${warning}`);
    for (const line of describeUpgrades(upgrades, deployment)) print(line);
  });
