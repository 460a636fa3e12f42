import { text } from 'node:stream/consumers';
import { jsonOrText } from '../../../base/json.ts';
import {
  collect,
  command,
  type CommonOptions,
  userFrom,
  type UserOptions,
  withUser,
} from '../../../kernel/cli/command.ts';
import { cancellable, LiveView } from '../../../kernel/cli/live.ts';
import { remark } from '../../../kernel/cli/terminal.ts';
import type { Run } from '../../../kernel/runtime/run.ts';
import type { Task, Harness } from '../../api.ts';
import { concernsOfNoRole } from '../concerns.ts';
import { withHarness } from '../project.ts';

type Options = CommonOptions &
  UserOptions & {
    agent?: string;
    workflow?: string;
    session?: string;
    idempotencyKey?: string;
    scenario?: string;
    attach?: string[];
  };

export function streamTask(harness: Harness, task: Task, view: LiveView): Promise<Run> {
  const interrupt = new AbortController();
  return cancellable(
    () => interrupt.abort(),
    async () => {
      const stream = harness.stream({ ...task, signal: interrupt.signal });
      for await (const event of stream) view.onEvent(event);
      return stream.result;
    },
  );
}

async function run(words: string[], options: Options): Promise<void> {
  const { agent, workflow, session, idempotencyKey, scenario } = options;
  const attachments = options.attach?.map((path) => ({ path }));
  const given = words.join(' ') === '-' ? (await text(process.stdin)).trimEnd() : words.join(' ');
  const input = workflow === undefined ? given : jsonOrText(given);
  await withHarness(options, 'models', async (harness, deployment) => {
    if (!options.role && !workflow) for (const each of concernsOfNoRole(deployment, agent)) remark(each, 'yellow');
    const view = new LiveView(options);
    view.exit(
      await streamTask(
        harness,
        { agent, workflow, session, idempotencyKey, scenario, attachments, input, ...userFrom(options) },
        view,
      ),
    );
  });
}

export const runCommand = withUser(
  command('run <input...>', 'run one task; "-" reads it from standard input'),
  'run as this user',
)
  .option('--agent <name>', 'needed when the config has several')
  .option('--workflow <name>', 'run a workflow; its input may be JSON')
  .option('--session <name>', 'go on with this conversation')
  .option('--scenario <name>', "add this scenario's prompt")
  .option('--attach <file>', 'attach a file; repeatable', collect)
  .option('--idempotency-key <key>', 'the same key gives the same run')
  .action(run);
