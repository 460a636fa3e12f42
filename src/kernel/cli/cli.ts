// What the command line gives a plug-in's commands.
import type { Command } from 'commander';
import type { KernelApi } from '../api/harness.ts';
import type { Deployment } from '../deployment.ts';
import type { CommonOptions, UserOptions } from './command.ts';

/** `store` is for commands that call no model, and so need no API key. */
type Use = 'models' | 'store';

/** `Api` is the members that the plug-in adds to the harness, and `Provides` is what its `configure` provides. */
export interface Cli<Api = object, Provides = unknown> {
  /** Finds and checks the config, and opens nothing. */
  loadProject(options: CommonOptions, use: Use): Promise<Deployment>;
  /** Loads the project for a command that opens no store, or opens it in a way of its own. */
  withProject(options: CommonOptions, work: (project: Deployment) => void | Promise<void>): Promise<void>;
  /** The caller closes it. */
  openHarness(project: Deployment): Promise<KernelApi & Api>;
  /** Opens the project's harness, and closes it after `work`. */
  withHarness(
    options: CommonOptions & UserOptions,
    use: Use,
    work: (harness: KernelApi & Api, project: Deployment) => Promise<void>,
  ): Promise<void>;
  provided(project: Deployment): Provides;
}

/** The module that holds a plug-in's commands. */
export type CommandsModule = { commands(cli: Cli): Command[] };
