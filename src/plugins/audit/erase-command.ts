import type { Command } from 'commander';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions } from '../../kernel/cli/command.ts';
import { print, printJson } from '../../kernel/cli/terminal.ts';
import type { AuditMembers } from './api.ts';

export const eraseCommand = (cli: Cli<AuditMembers>): Command =>
  command('erase <user>', "destroy a user's key and remove all that is theirs, for good")
    .option('--tenant <tenant>', "that user's tenant")
    .option('--force', 'also if the outcome of a call is unknown, and without waiting for runs')
    .action((id: string, options: CommonOptions & { tenant?: string; force?: boolean }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const { tenant, force } = options;
        const erased = await harness.erase({ id, tenant }, { force });
        if (options.json) printJson(erased);
        else if (erased.journals > 0) print(`Erased "${id}": ${erased.journals} journal(s), and all else of theirs.`);
        else
          print(
            `"${id}" had no journal${tenant ? '' : '; if they belong to a tenant, add --tenant'}. All else of theirs is erased.`,
          );
      }),
    );
