import type { Command } from 'commander';
import type { Cli } from '../../../kernel/cli/cli.ts';
import type { EvalsMembers } from '../api.ts';
import { evalCommand } from './eval.ts';
import { forkCommand } from './fork.ts';
import { replayCommand } from './replay.ts';
import { tuneCommand } from './tune.ts';

export const commands = (cli: Cli<EvalsMembers>): Command[] =>
  [replayCommand, forkCommand, evalCommand, tuneCommand].map((make) => make(cli));
