import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { Command } from 'commander';
import { LongreinError } from '../../base/errors.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions } from '../../kernel/cli/command.ts';
import { print, printJson, remark } from '../../kernel/cli/terminal.ts';
import type { AuditProblem } from '../../kernel/journal/verify.ts';
import type { Assembly } from '../../kernel/plugin/host.ts';
import { ADOPT_HINT } from '../../kernel/stores/backup/copied.ts';
import type { StoreApi } from '../audit/api.ts';
import type { Rebuilt } from '../kafka/rebuild.ts';
import type { BackupApi, Provides } from './api.ts';

type StoreCli = Cli<{ store: StoreApi & BackupApi }, Provides, Assembly>;

const rotateKey = (cli: StoreCli): Command =>
  command('rotate-key', 'move to a new master key; no record is rewritten').action((options: CommonOptions) =>
    cli.withHarness(options, 'store', async (harness) => {
      const rotated = await harness.store.rotateKey();
      if (options.json) return printJson(rotated);
      const next = rotated.keyFile
        ? `Back up the new key in ${rotated.keyFile}.`
        : 'The old key can now be taken out of every node.';
      print(`Wrapped ${rotated.keys} key(s) anew. ${next}`);
    }),
  );

const prune = (cli: StoreCli): Command =>
  command('prune', 'remove old, idle sessions and audit journals, and free their space')
    .option('--older-than <age>', 'such as 365d; by default `retention`')
    .action((options: CommonOptions & { olderThan?: string }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const pruned = await harness.store.prune({ olderThan: options.olderThan });
        if (options.json) printJson(pruned);
        else print(`Removed ${pruned.journals} journal(s).`);
      }),
    );

const backup = (cli: StoreCli): Command =>
  command('backup <file>', 'write the whole store to a new file; nodes may go on running').action(
    (file: string, options: CommonOptions) =>
      cli.withProject(options, async (deployment) => {
        // Opening would make one, and a job with a wrong path would go on backing up nothing.
        if (isAbsolute(deployment.store) && !existsSync(deployment.store))
          throw new LongreinError(
            'invalid_config',
            `There is no store ${deployment.store}.`,
            'Check `store` and --config.',
          );
        const harness = await cli.openHarness(deployment);
        const made = await harness.store.backup(file).finally(() => harness.close());
        if (options.json) printJson(made);
        else print(`Backed up ${made.rows} rows as of ${made.at} to ${made.file}.`);
        if (made.erasures)
          remark(`A restore needs the master key, and the list of later erasures in ${made.erasures}.`);
        else
          remark(
            'No list of later erasures is kept, so a restore will refuse. Set `erasures` or `artifacts`.',
            'yellow',
          );
      }),
  );

function reportChains(problems: readonly AuditProblem[]): void {
  for (const { message } of problems) remark(message, 'red');
  if (problems.length > 0) process.exitCode = 1;
}

function reportGaps({ hasExpired, incomplete }: Rebuilt): void {
  if (hasExpired)
    remark('The sealed topic no longer reaches back to this backup, so sessions and erasures may be missing.', 'red');
  for (const id of incomplete) remark(`Journal ${id} stops short: the sealed topic lacks its next record.`, 'red');
  if (hasExpired || incomplete.length > 0) process.exitCode = 1;
}

const restore = (cli: StoreCli): Command =>
  command('restore <file>', 'fill a new store from a backup, and hold its unfinished runs for review')
    .option('--without-erasures', 'go on although the list of later erasures is lost')
    .option('--without-kafka', 'stop where the backup ends, although there is a sealed topic')
    .action((from: string, options: CommonOptions & { withoutErasures?: boolean; withoutKafka?: boolean }) =>
      cli.withProject(options, async (deployment) => {
        const { withoutErasures, withoutKafka } = options;
        const report = await cli.provided(deployment).restore(deployment, {
          from,
          withoutErasures,
          withoutKafka,
        });
        const { rows, backupAt, rebuilt, erased, held } = report;
        if (rebuilt) reportGaps(rebuilt);
        reportChains(report.problems);
        if (options.json) return printJson(report);
        print(`Restored ${rows} rows as of ${backupAt}.`);
        if (rebuilt)
          print(
            `From Kafka: ${rebuilt.records} record(s) in ${rebuilt.journals} journal(s), ${rebuilt.erasures} erasure(s).`,
          );
        if (erased) print(`Erased again: ${erased.users} user(s), ${erased.sessions} session(s).`);
        else if (rebuilt)
          remark('Whoever was erased after the last message in Kafka is back. Erase them again now.', 'yellow');
        else remark('Whoever was erased after the backup is back. Erase them again now.', 'yellow');
        remark('Idempotency keys and `once` keys that came after the restored state are lost.', 'yellow');
        remark(`This store deletes no archive object or large artifact of the store that it came from. ${ADOPT_HINT}`);
        if (held > 0) print(`${held} unfinished run(s) wait for a review. List them with \`longrein waits\`.`);
      }),
    );

const accept = (cli: StoreCli): Command =>
  command('accept', 'state that a store which looks restored has lost nothing, and release its held runs').action(
    (options: CommonOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const accepted = await harness.store.accept();
        if (options.json) printJson(accepted);
        else print(`Released ${accepted.released} run(s). A worker goes on with them.`);
      }),
  );

const adopt = (cli: StoreCli): Command =>
  command('adopt', 'state that a restored store has replaced the original, so that it may delete its objects').action(
    (options: CommonOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const adopted = await harness.store.adopt();
        if (options.json) printJson(adopted);
        else if (adopted.wasCopy) print('Adopted. Workers now delete the objects that this store no longer uses.');
        else print('This store is no copy, or has been adopted already.');
      }),
  );

const move = (cli: StoreCli): Command =>
  command('move <url>', 'move a SQLite store to a new PostgreSQL database, and close the file').action(
    (url: string, options: CommonOptions) =>
      cli.withProject(options, async (deployment) => {
        const report = await cli.provided(deployment).move(deployment, url);
        reportChains(report.problems);
        if (options.json) return printJson(report);
        print(`Moved ${report.rows} rows. The file now refuses all use. Before you start the nodes again:`);
        print('  set `store` to the URL');
        if (report.keyFile) print(`  set LONGREIN_KEY to the content of ${report.keyFile}`);
        if (report.erasures) print(`  set \`erasures\` to ${report.erasures}, or to where you move that folder`);
      }),
  );

// No default among these: each changes the store for good.
export const commands = (cli: StoreCli): Command[] => [
  new Command('store')
    .description('back up, restore and move the store, rotate its key, and apply retention')
    .exitOverride()
    .addCommand(backup(cli))
    .addCommand(restore(cli))
    .addCommand(accept(cli))
    .addCommand(adopt(cli))
    .addCommand(move(cli))
    .addCommand(rotateKey(cli))
    .addCommand(prune(cli)),
];
