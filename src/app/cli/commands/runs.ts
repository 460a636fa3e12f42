import { InvalidArgumentError } from 'commander';
import { jsonOrText, toText } from '../../../base/json.ts';
import {
  command,
  type CommonOptions,
  group,
  parseCount,
  userFrom,
  type UserOptions,
} from '../../../kernel/cli/command.ts';
import { cancellable, LiveView } from '../../../kernel/cli/live.ts';
import { oneLine, print, printJson, printList } from '../../../kernel/cli/terminal.ts';
import type { RunStatus } from '../../../kernel/runtime/run.ts';
import { withReader } from '../broken-config.ts';
import { withHarness } from '../project.ts';
import { printTimeline } from '../timeline.ts';

type ListOptions = CommonOptions &
  UserOptions & {
    session?: string;
    status?: RunStatus;
    since?: string;
    until?: string;
    limit: number;
    before?: string;
  };

const list = command('list', 'list runs, newest first')
  .option('--session <name>', 'only of this session')
  .option('--status <status>', 'only with this status')
  .option('--user <id>', 'only of this user')
  .option('--tenant <tenant>', 'only of this tenant')
  .option('--since <time>', 'only those created since a date, or an age such as 24h')
  .option('--until <time>', 'the same, and left out')
  .option('--limit <count>', 'how many', parseCount, 20)
  .option('--before <run>', 'only older than this run')
  .action((options: ListOptions) =>
    withReader(options, async (harness) => {
      const { session, status, since, until, limit, before, tenant } = options;
      const owner = options.user === undefined ? { tenant } : userFrom(options);
      printList(
        await harness.runs.list({ session, status, since, until, limit, before, ...owner }),
        options,
        'No runs.',
        {
          RUN: (run) => run.id,
          STATUS: (run) => run.status,
          CREATED: (run) => run.createdAt,
          USER: (run) => oneLine(run.user.id, 24),
          INPUT: (run) => oneLine(toText(run.input), 60),
        },
      );
    }),
  );

const show = command('show <run>', "show a run's timeline").action((id: string, options: CommonOptions) =>
  withReader(options, async (harness, { folder }) => {
    const [run, events] = [await harness.runs.get(id), await harness.runs.events(id)];
    if (options.json) printJson({ ...run, events });
    else printTimeline(run, events, folder);
  }),
);

function addLimit(pair: string, limits: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([\w-]+)=(.+)$/.exec(pair) ?? [];
  if (!name || !value) throw new InvalidArgumentError('Write it as NAME=VALUE, such as steps=30.');
  return { ...limits, [name.replaceAll(/[-_](\w)/g, (_, letter: string) => letter.toUpperCase())]: value };
}

const resume = command('resume <run>', 'go on with an interrupted, stopped or failed run')
  .option('--limit <name=value>', 'change a limit, such as steps=30; repeatable', addLimit)
  .action((id: string, options: CommonOptions & { limit?: object }) =>
    withHarness(options, 'models', async (harness) => {
      const view = new LiveView(options);
      const resuming = () => harness.resume(id, { limits: options.limit, onEvent: view.onEvent });
      view.exit(await cancellable(() => harness.cancel(id), resuming));
    }),
  );

const cancel = command('cancel <run>', 'cancel a run, in whichever process it is').action(
  (id: string, options: CommonOptions) =>
    withHarness(options, 'store', async (harness) => {
      const run = await harness.cancel(id);
      if (options.json) printJson(run);
      else print(`Run ${run.id} is ${run.status}.`);
    }),
);

export const signalCommand = command(
  'signal <run> <name> [data]',
  "send a signal to a workflow's run; data is JSON or text",
)
  .option('--id <id>', 'a second signal with the same id is dropped')
  .action((id: string, name: string, data: string | undefined, options: CommonOptions & { id?: string }) =>
    withHarness(options, 'models', async (harness) => {
      const sending = () => harness.signal(id, name, data && jsonOrText(data), { id: options.id });
      // Closing, and not cancelling: the signal stands, and a worker can go on with the run.
      new LiveView(options).exit(await cancellable(() => harness.close(), sending));
    }),
  );

export const runsCommand = group('runs', 'list, show, resume and cancel runs', [list, show, resume, cancel]);
