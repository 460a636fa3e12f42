import type { Command } from 'commander';
import { evalCommand, type EvalsCli } from './eval.ts';
import { forkCommand } from './fork.ts';
import { replayCommand } from './replay.ts';
import { tuneCommand } from './tune.ts';

export const commands = (cli: EvalsCli): Command[] =>
  [replayCommand, forkCommand, evalCommand, tuneCommand].map((make) => make(cli));
