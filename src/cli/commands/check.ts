import { checkStoreKey } from '../../stores/open.ts';
import { command, type CommonOptions, loadProject } from '../project.ts';
import { print, printJson } from '../terminal.ts';

export const checkCommand = command('check', 'check the config, without opening the store or calling anything').action(
  async (options: CommonOptions) => {
    const { store, key, routes, tools, agents, workflows } = await loadProject(options, 'models');
    await tools.close();
    checkStoreKey(store, key);
    const names = {
      models: [...routes.keys()],
      tools: tools.names(),
      agents: [...agents.keys()],
      workflows: [...workflows.keys()],
    };
    if (options.json) return printJson({ ok: true, ...names });
    print('The config is valid.');
    for (const [kind, list] of Object.entries(names)) if (list.length > 0) print(`  ${kind}: ${list.join(', ')}`);
  },
);
