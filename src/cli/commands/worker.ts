import { cancellable } from '../live.ts';
import { command, type CommonOptions, parseCount, withHarness } from '../project.ts';

export const workerCommand = command('worker', 'drive queued and orphaned runs')
  .option('--until-idle', 'leave when nothing is due')
  .option('--concurrency <count>', 'how many sessions to drive at once', parseCount)
  .action((options: CommonOptions & { untilIdle?: boolean; concurrency?: number }) =>
    withHarness(options, 'service', (harness) => {
      process.once('SIGTERM', () => void harness.close());
      const { untilIdle, concurrency } = options;
      return cancellable(
        () => harness.close(),
        () => harness.work({ until: untilIdle ? 'idle' : undefined, concurrency }),
      );
    }),
  );
