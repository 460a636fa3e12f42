import type { Command } from 'commander';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions } from '../../kernel/cli/command.ts';
import { oneLine, printList } from '../../kernel/cli/terminal.ts';
import type { UsageMembers } from './members.ts';
import type { UsageKey, UsageTotal } from './report.ts';

type Options = CommonOptions & { by: string; since?: string; until?: string; tenant?: string };

export const commands = (cli: Cli<UsageMembers>): Command[] => [
  command('usage', 'add up runs, tokens and cost')
    .option('--by <keys>', 'any of tenant, user, agent, model, day and month, with commas', 'month')
    .option('--tenant <tenant>', 'only in this tenant')
    .option('--since <time>', 'a date, or an age such as 30d')
    .option('--until <time>', 'the same, and left out')
    .action((options: Options) =>
      cli.withHarness(options, 'store', async (harness) => {
        const { since, until, tenant } = options;
        const by = options.by.split(/, */) as UsageKey[];
        const keys = new Set<UsageKey>(by.includes('user') ? ['tenant', ...by] : by);
        printList(await harness.usage({ by, since, until, tenant }), options, 'No run has ended in this period.', {
          ...Object.fromEntries(
            [...keys].map((key) => [key.toUpperCase(), (row: UsageTotal) => oneLine(row[key] ?? '', 80)]),
          ),
          RUNS: (row) => `${row.runs}`,
          INPUT: (row) => `${row.inputTokens}`,
          OUTPUT: (row) => `${row.outputTokens}`,
          CACHED: (row) => `${row.cachedTokens}`,
          USD: (row) => row.cost.toFixed(4),
        });
      }),
    ),
];
