import type { Command } from 'commander';
import { collect, command, type CommonOptions, parseCount } from '../../../kernel/cli/command.ts';
import { cancellable } from '../../../kernel/cli/live.ts';
import { print } from '../../../kernel/cli/terminal.ts';
import { withHarness } from '../project.ts';

export type WorkerOptions = CommonOptions & { concurrency?: number; tag?: string[] };

export const asWorker = (base: Command): Command =>
  base
    .option('--concurrency <count>', 'how many sessions to drive at once', parseCount)
    .option('--tag <tag>', 'take the runs that call a tool with this tag; repeatable', collect);

export const workerCommand = asWorker(command('worker', 'drive queued and orphaned runs'))
  .option('--until-idle', 'leave when nothing is due')
  .action(async (options: WorkerOptions & { untilIdle?: boolean }) => {
    const { untilIdle, concurrency, tag: tags } = options;
    if (!untilIdle) {
      const { runNode } = await import('../node/node.ts');
      return runNode(options, { concurrency, tags }, ({ host }) => {
        const { revision } = host.deployment;
        if (!options.json) print(`Waiting for runs${revision ? `, at revision ${revision}` : ''}.`);
      });
    }
    return withHarness(options, 'service', (harness) => {
      process.once('SIGTERM', () => void harness.close());
      return cancellable(
        () => harness.close(),
        () => harness.work({ until: 'idle', concurrency, tags }),
      );
    });
  });
