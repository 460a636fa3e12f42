import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions, group, userFrom, type UserOptions } from '../../kernel/cli/command.ts';
import { cancellable } from '../../kernel/cli/live.ts';
import { print, printJson, remark } from '../../kernel/cli/terminal.ts';
import { type Checkpoint, verifyCheckpoint } from '../../kernel/journal/checkpoint.ts';
import type { AuditMembers } from './api.ts';
import { eraseCommand } from './erase-command.ts';
import type { AuditFilter } from './filter.ts';

type ExportOptions = CommonOptions &
  UserOptions &
  Omit<AuditFilter, 'user' | 'actor'> & { actor?: string; format: 'jsonl' | 'csv' };

function readFile<T>(path: string, hint: string, parse: (text: string) => T): T {
  try {
    return parse(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    throw new LongreinError('invalid_filter', `${path} cannot be read: ${messageOf(cause)}.`, hint, { cause });
  }
}

const readCheckpoint = (path: string): Checkpoint =>
  readFile(path, 'Name a UTF-8 file that holds the output of one `longrein audit checkpoint`.', JSON.parse);

const verify = (cli: Cli<AuditMembers>): Command =>
  command('verify', 'check the journals that are new since the last check, and name the first bad record of each')
    .option('--full', 'read everything, the archive too')
    .option('--part <n/of>', 'only this share of the journals, such as 2/4, to run several at once')
    .option('--checkpoint <file...>', 'also against these checkpoints, which shows a rollback')
    .action((options: CommonOptions & { checkpoint?: string[]; full?: boolean; part?: string }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const { full, part } = options;
        const found = await harness.audit.verify({ full, part, checkpoints: options.checkpoint?.map(readCheckpoint) });
        if (!found.ok) process.exitCode = 1;
        if (options.json) return printJson(found);
        for (const { message } of found.problems) print(message);
        const verdict = found.ok ? 'Intact' : `${found.problems.length} problem(s)`;
        print(`${verdict}: ${found.records} records in ${found.sessions} journals.`);
        if (found.since) remark(`What was written before ${found.since} had been verified. --full reads it again.`);
        if (found.uncovered > 0)
          remark(`${found.uncovered} records are in no checkpoint yet: \`longrein audit checkpoint\`.`);
      }),
    );

const checkpoint = (cli: Cli<AuditMembers>): Command =>
  command('checkpoint', 'print a signed checkpoint, to keep elsewhere').action((options: CommonOptions) =>
    cli.withHarness(options, 'store', async (harness) => print(JSON.stringify(await harness.audit.checkpoint()))),
  );

const publicKey = (cli: Cli<AuditMembers>): Command =>
  command('public-key', 'print the key that checks checkpoints').action((options: CommonOptions) =>
    cli.withHarness(options, 'store', async (harness) => {
      const pem = await harness.audit.publicKey();
      if (options.json) printJson({ publicKey: pem });
      else print(pem.trimEnd());
    }),
  );

const check = (): Command =>
  command('check <checkpoint>', "check a checkpoint's signature, with no store and no secret")
    .requiredOption('--public-key <file>', 'from `longrein audit public-key`')
    .action((path: string, options: CommonOptions & { publicKey: string }) => {
      const given = readCheckpoint(path);
      const hint = 'Name a UTF-8 file that holds the output of `longrein audit public-key`.';
      const ok = readFile(options.publicKey, hint, (pem) => verifyCheckpoint(given, pem));
      if (!ok) process.exitCode = 1;
      if (options.json) printJson({ ok });
      else
        print(
          ok
            ? `Checkpoint ${given.number} of ${given.at} is genuine.`
            : 'This key did not sign the checkpoint as it stands.',
        );
    });

/** Resolves once the system has the text, so that a cursor never moves past what was not written. */
const write = (text: string): Promise<void> =>
  new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));

const exporting = (cli: Cli<AuditMembers>): Command =>
  command('export', 'write the audit records to standard output')
    .addOption(new Option('--format <format>', 'JSON Lines or CSV').choices(['jsonl', 'csv']).default('jsonl'))
    .option('--user <id>', 'only of this user')
    .option('--tenant <tenant>', 'only of this tenant')
    .option('--actor <id>', "only what this user did, to anybody's data")
    .option('--words <text>', 'only with this text in the action, object or verdict')
    .addOption(new Option('--order <order>', 'journal by journal, or newest first').choices(['journal', 'time']))
    .option('--since <time>', 'a date, a time with its zone, or an age such as 24h')
    .option('--until <time>', 'likewise')
    .option('--cursor <name>', 'go on where the last export of this name stopped')
    .option('--follow', 'keep writing new records')
    .option('--arguments', "add each call's arguments, masked")
    .action(({ config, json, user, tenant, actor, ...rest }: ExportOptions) =>
      cli.withHarness({ config, json }, 'store', async (harness) => {
        const stop = new AbortController();
        const owner = user === undefined ? { tenant } : userFrom({ user, tenant });
        const filter = { ...rest, ...owner, ...(actor !== undefined && { actor: { id: actor, tenant } }) };
        async function writeAll(): Promise<void> {
          for await (const line of harness.audit.export({ ...filter, signal: stop.signal })) await write(line);
        }
        await (rest.follow ? cancellable(async () => stop.abort(), writeAll) : writeAll()).catch((error: unknown) => {
          if (codeOf(error) !== 'EPIPE') throw error;
        });
      }),
    );

export const commands = (cli: Cli<AuditMembers>): Command[] => [
  group('audit', 'verify, sign and export the record', [
    verify(cli),
    exporting(cli),
    checkpoint(cli),
    publicKey(cli),
    check(),
  ]),
  eraseCommand(cli),
];
