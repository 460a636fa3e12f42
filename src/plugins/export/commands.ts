import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions } from '../../kernel/cli/command.ts';
import { print, printJson, remark } from '../../kernel/cli/terminal.ts';
import type { ExportMembers } from './members.ts';

export const commands = (cli: Cli<ExportMembers>): Command[] => [
  command('export <user>', "write all of a user's data to a zip")
    .option('--tenant <tenant>', "that user's tenant")
    .option('--out <file>', 'a file that does not exist yet', 'export.zip')
    .action((id: string, options: CommonOptions & { tenant?: string; out: string }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const { tenant, out } = options;
        const zip = await harness.export({ id, tenant });
        await writeFile(out, zip, { flag: 'wx', mode: 0o600 }).catch((error: unknown) => {
          throw new LongreinError(
            'invalid_options',
            `${out} cannot be written: ${messageOf(error)}.`,
            'Name a new file with --out.',
          );
        });
        if (options.json) printJson({ file: out, bytes: zip.length });
        else print(`Wrote the data of "${id}" to ${out}. It is not encrypted.`);
        if ((await harness.as({ id, tenant }).sessions.list({ limit: 1 })).length === 0)
          remark(`"${id}" has no conversations. Check the id, which \`longrein usage --by user\` lists.`, 'yellow');
      }),
    ),
];
