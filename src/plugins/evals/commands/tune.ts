import type { Command } from 'commander';
import type { Cli } from '../../../kernel/cli/cli.ts';
import { command, type CommonOptions, parseCount } from '../../../kernel/cli/command.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';
import type { EvalsMembers } from '../api.ts';

export const tuneCommand = (cli: Cli<EvalsMembers>): Command =>
  command('tune', 'propose limits, timeouts, caches and models from past runs')
    .option('--runs <count>', 'how many of the latest runs to read', parseCount)
    .action((options: CommonOptions & { runs?: number }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const tuning = await harness.tune({ runs: options.runs });
        if (options.json) return printJson(tuning);
        if (tuning.proposals.length === 0) return print(`Nothing to propose from ${tuning.runs} run(s).`);
        for (const { target, kind, current = 'none', proposed, evidence, wouldHaveChanged } of tuning.proposals)
          print(`# ${target}: ${kind} from ${current} to ${proposed}\n#   ${evidence}\n#   ${wouldHaveChanged}`);
        print((await import('yaml')).stringify(tuning.patch).trimEnd());
      }),
    );
