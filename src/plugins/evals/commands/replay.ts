import type { Command } from 'commander';
import { toText } from '../../../base/json.ts';
import type { Cli } from '../../../kernel/cli/cli.ts';
import { command, type CommonOptions, parseCount } from '../../../kernel/cli/command.ts';
import { oneLine, print, printJson, remark } from '../../../kernel/cli/terminal.ts';
import type { EvalsMembers } from '../api.ts';
import type { Replay } from '../replay.ts';

const LEAD_IN = 40;

function show({ runId, steps, difference, unchecked }: Replay): void {
  for (const note of unchecked) remark(note);
  const reservation = unchecked.length > 0 ? ', but not all could be checked' : '';
  if (!difference) return print(`${runId}: no difference in ${steps} step(s)${reservation}.`);
  print(`${runId} differs at step ${difference.step}. ${difference.message}`);
  if (difference.kind === 'definitions' || !('recorded' in difference)) return;
  const [was, is] = [toText(difference.recorded), toText(difference.replayed)];
  let alike = 0;
  while (alike < was.length && was[alike] === is[alike]) alike++;
  const excerpt = (text: string): string =>
    (alike > LEAD_IN ? '…' : '') + oneLine(text.slice(Math.max(0, alike - LEAD_IN)), 200);
  print(`  recorded: ${excerpt(was)}\n  replayed: ${excerpt(is)}`);
}

export const replayCommand = (cli: Cli<EvalsMembers>): Command =>
  command('replay <runs...>', "run recorded runs again under today's config, and show the first difference")
    .option('--state <step>', 'print the recorded state at this step instead', parseCount)
    .action((ids: string[], options: CommonOptions & { state?: number }) =>
      cli.withHarness(options, 'store', async (harness) => {
        for (const id of ids) {
          if (options.state) {
            printJson(await harness.stateAt(id, options.state));
            continue;
          }
          const replay = await harness.replay(id);
          (options.json ? printJson : show)(replay);
          if (!replay.same) process.exitCode = 1;
        }
      }),
    );
