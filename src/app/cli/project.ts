// Finding and opening the project that a command works on.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import type { Harness } from '../api.ts';
import { findConfig } from '../config/load.ts';
import { lookAt, revisionOf } from '../config/revision.ts';
import { LongreinError } from '../../base/errors.ts';
import { deploy, openHarness, type Project } from '../harness.ts';
import type { LogEntry } from '../../base/log.ts';
import { logToStandardError } from '../../base/log.ts';
import type { User } from '../../base/identity.ts';
import { concernsOfRoles } from './concerns.ts';
import { remark } from './terminal.ts';

export type CommonOptions = { config?: string; json?: boolean };
export type UserOptions = { user?: string; role?: string[]; tenant?: string };

/** A command with the options that all of them take. */
export function command(nameAndArguments: string, description: string): Command {
  const [name = '', ...parameters] = nameAndArguments.split(' ');
  const made = new Command(name)
    .description(description)
    .exitOverride()
    .showHelpAfterError('Add --help to see how to call it.');
  for (const parameter of parameters) made.argument(parameter);
  return made
    .option('-c, --config <file>', 'the config; by default longrein.yaml or longrein.config.ts')
    .option('--json', 'print JSON');
}

/** A command that only holds others. The first is what it does when none is named. */
export function group(name: string, description: string, commands: Command[]): Command {
  const made = new Command(name).description(description).exitOverride();
  for (const [index, each] of commands.entries()) made.addCommand(each, { isDefault: index === 0 });
  return made;
}

/** For an option that can be given several times. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const withUser = (target: Command, whose: string): Command =>
  target
    .option('--user <id>', whose)
    .option('--role <role>', 'a role of that user; repeatable', collect)
    .option('--tenant <tenant>', "that user's tenant");

/** To spread into a task, a filter or a decision. Empty when no option names a user. */
export function userFrom({ user, role, tenant }: UserOptions): { user?: User } {
  return user === undefined && !role && tenant === undefined
    ? {}
    : { user: { id: user ?? 'local', roles: role, tenant } };
}

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0.');
}

export function loadDotEnv(folder: string): void {
  const file = join(folder, '.env');
  if (existsSync(file)) process.loadEnvFile(file);
}

export function configFile({ config }: CommonOptions): string {
  const file = config ?? findConfig('.');
  if (file === undefined) {
    const hint = 'Create one with `longrein init`, or name one with --config.';
    throw new LongreinError('invalid_config', 'This folder has no longrein.yaml or longrein.config.ts.', hint);
  }
  return resolve(file);
}

export function atRevision(deployment: Project, digest: string | undefined): Project {
  if (digest) deployment.revision = deployment.revision ? `${deployment.revision}+${digest}` : digest;
  return deployment;
}

/** `use: 'store'` is for commands that call no model, and so need no API key. */
export async function loadProject(options: CommonOptions, use: 'models' | 'store'): Promise<Project> {
  const file = configFile(options);
  loadDotEnv(dirname(file));
  const deployment = await deploy(file, { deferKeys: use === 'store' });
  return use === 'store' ? deployment : atRevision(deployment, await digestFolderOf(file));
}

/** Nothing for a folder that is too large to follow, of which a node warns. */
export const digestFolderOf = (file: string): Promise<string | undefined> =>
  lookAt(file)
    .then(revisionOf)
    .catch(() => undefined);

/** For a command that opens the store in a way of its own. */
export async function withDeployment(options: CommonOptions, work: (it: Project) => Promise<void>): Promise<void> {
  const deployment = await loadProject(options, 'store');
  await work(deployment).finally(() => deployment.tools.close());
}

// A command that drives a run shows its failure itself.
function logOthers(entry: LogEntry): void {
  if (entry.code !== 'run_failed') logToStandardError(entry);
}

export async function withHarness(
  options: CommonOptions & UserOptions,
  use: 'models' | 'store' | 'service',
  work: (harness: Harness, deployment: Project) => Promise<void>,
): Promise<void> {
  const deployment = await loadProject(options, use === 'store' ? 'store' : 'models');
  for (const concern of concernsOfRoles(deployment, options.role)) remark(concern, 'yellow');
  const log = use !== 'service' && deployment.log === logToStandardError ? logOthers : deployment.log;
  const harness = await openHarness({ ...deployment, log });
  try {
    await work(harness, deployment);
  } finally {
    await harness.close();
  }
}
