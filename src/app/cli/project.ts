// Finding and opening the project that a command works on.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import { type LogEntry, logToStandardError } from '../../base/log.ts';
import type { CommonOptions, UserOptions } from '../../kernel/cli/command.ts';
import { remark } from '../../kernel/cli/terminal.ts';
import type { Harness } from '../api.ts';
import { findConfig } from '../config/load.ts';
import { lookAt, revisionOf } from '../config/revision.ts';
import { deploy, openHarness, type Project } from '../harness.ts';
import { concernsOfRoles } from './concerns.ts';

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

/** `use: 'store'` is for commands that call no model, and so need no API key. */
export async function loadProject(
  options: CommonOptions,
  use: 'models' | 'store',
  withDigest = use === 'models',
): Promise<Project> {
  const file = configFile(options);
  loadDotEnv(dirname(file));
  return deploy(file, { deferKeys: use === 'store', digest: withDigest ? await digestFolderOf(file) : undefined });
}

/** Nothing for a folder that is too large to follow, of which a node warns. */
const digestFolderOf = (file: string): Promise<string | undefined> =>
  lookAt(file)
    .then(revisionOf)
    .catch(() => undefined);

/** For a command that opens no store, or opens it in a way of its own. */
export async function withProject(options: CommonOptions, work: (it: Project) => void | Promise<void>): Promise<void> {
  const deployment = await loadProject(options, 'store');
  try {
    await work(deployment);
  } finally {
    // A tool may hold a server's process.
    await deployment.tools.close();
  }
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
