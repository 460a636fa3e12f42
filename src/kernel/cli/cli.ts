// What the command line gives a plug-in's commands.
import type { Command } from 'commander';
import type { Agents } from '../agents/config.ts';
import type { KernelApi } from '../api/harness.ts';
import type { Deployment } from '../deployment.ts';
import type { Workflows } from '../workflows/config.ts';
import type { CommonOptions, UserOptions } from './command.ts';

/** Its runs may hold any plug-in's events. */
type Harness = KernelApi<Agents, Workflows, unknown, { type: string }>;

/** `store` is for commands that call no model, and so need no API key. */
type Use = 'models' | 'store';

/** `Api` is the members that the plug-in adds to the harness, and `Provides` is what its `configure` provides. */
export interface Cli<Api = object, Provides = unknown, Project extends Deployment = Deployment> {
  /** A command that takes `--config` and `--json`, as in `command('show <name>', 'print one')`. */
  command(nameAndArguments: string, description: string): Command;
  /** Prints a line, without the characters that could steer a terminal. */
  print(text: string): void;
  printJson(value: unknown): void;
  /** Finds and checks the config, and opens nothing. */
  loadProject(options: CommonOptions, use: Use): Promise<Project>;
  /** Loads the project for a command that opens no store, or opens it in a way of its own. */
  withProject(options: CommonOptions, work: (project: Project) => void | Promise<void>): Promise<void>;
  /** The caller closes it. */
  openHarness(project: Project): Promise<Harness & Api>;
  /**
   * Opens the project's harness, and closes it after `work`. `use` is `'store'`, or `'models'` if the command calls
   * one.
   */
  withHarness(
    options: CommonOptions & UserOptions,
    use: Use,
    work: (harness: Harness & Api, project: Project) => Promise<void>,
  ): Promise<void>;
  provided(project: Project): Provides;
}

/** The module that holds a plug-in's commands. */
export type CommandsModule = { commands(cli: Cli): Command[] };
