// The plug-ins' commands.
import type { Command } from 'commander';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command } from '../../kernel/cli/command.ts';
import { print, printJson } from '../../kernel/cli/terminal.ts';
import type { Declaration } from '../../kernel/plugin/plugin.ts';
import { openHarness, type Project } from '../harness.ts';
import { CLI_ORDER } from '../wiring.ts';
import { loadProject, withHarness, withProject } from './project.ts';

export function inCliOrder<Plugin extends { name: string }>(plugins: readonly Plugin[]): Plugin[] {
  const named = CLI_ORDER.flatMap((name) => plugins.filter((plugin) => plugin.name === name));
  return [...new Set([...named, ...plugins])];
}

const cliFor = (name: string): Cli<object, unknown, Project> => ({
  command,
  print,
  printJson,
  loadProject,
  withProject,
  openHarness,
  withHarness,
  provided: ({ plugins }) => plugins.find((plugin) => plugin.name === name)?.provides,
});

export async function commandsOf(plugins: readonly Declaration[]): Promise<Command[]> {
  const loading = inCliOrder(plugins).map(
    async (plugin) => (await plugin.commands?.())?.commands(cliFor(plugin.name)) ?? [],
  );
  return (await Promise.all(loading)).flat();
}
