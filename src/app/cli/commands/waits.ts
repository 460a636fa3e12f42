import type { Command } from 'commander';
import { jsonOrText } from '../../../base/json.ts';
import {
  command,
  type CommonOptions,
  group,
  parseCount,
  userFrom,
  type UserOptions,
  withUser,
} from '../../../kernel/cli/command.ts';
import { cancellable, LiveView, progressOf } from '../../../kernel/cli/live.ts';
import { oneLine, printJson, printList } from '../../../kernel/cli/terminal.ts';
import type { Decision, Wait } from '../../../kernel/runtime/run.ts';
import { withReader } from '../broken-config.ts';
import { withHarness } from '../project.ts';

type DecideOptions = CommonOptions & UserOptions & { note?: string; args?: unknown; result?: unknown; seen?: number };

const list = command('list', 'list the open waits, newest first')
  .option('--run <run>', 'only of this run')
  .option('--limit <count>', 'how many', parseCount, 50)
  .option('--before <wait>', 'only those that follow this wait in the list')
  .option('--oldest', 'oldest first')
  .action((options: CommonOptions & { run?: string; limit: number; before?: string; oldest?: boolean }) =>
    withReader(options, async (harness) => {
      const { run: runId, limit, before, oldest } = options;
      const order = oldest ? 'oldest' : 'newest';
      const waits = await harness.waits.list({ runId, limit, before, order });
      printList(waits, options, 'Nothing is waiting.', {
        WAIT: (wait) => wait.id,
        KIND: (wait) => wait.kind,
        RUN: (wait) => wait.runId,
        USER: (wait) => wait.user.id,
        ...(waits.some(({ user }) => user.tenant) && { TENANT: (wait: Wait) => wait.user.tenant ?? '' }),
        ACTIONS: (wait) => wait.actions.join('|'),
        ABOUT: (wait) =>
          oneLine(
            wait.args === undefined
              ? wait.message
              : `${progressOf(wait)} ${wait.tool} ${JSON.stringify(wait.args)}`.trim(),
            200,
          ),
      });
    }),
  );

const show = command('show <wait>', 'print a wait as JSON; a closed one says how it ended').action(
  (id: string, options: CommonOptions) =>
    withReader(options, async (harness) => printJson(await harness.waits.get(id))),
);

const deciding = (action: Decision['action'], description: string): Command =>
  withUser(command(`${action} <wait>`, description), 'decide as this user, and not as the operator')
    .option('--note <text>', 'for the record and the model')
    .option('--seen <version>', 'refuse if this is no longer the version of the wait', parseCount)
    .action((id: string, options: DecideOptions) =>
      withHarness(options, 'models', async (harness) => {
        const { note, args, result, seen: version } = options;
        const { user } = userFrom(options);
        const decision = { action, note, args, result, version, ...(user ? { user } : { operator: true }) } as Decision;
        const view = new LiveView(options);
        // Closing, and not cancelling: the decision stands, and a worker can go on with the run.
        view.exit(
          await cancellable(
            () => harness.close(),
            () => harness.decide(id, decision, view),
          ),
        );
      }),
    );

export const waitsCommand = group('waits', 'list and decide what runs are waiting for', [
  list,
  show,
  deciding('approve', 'let the call run').option('--args <json>', 'with these arguments instead', jsonOrText),
  deciding('deny', 'do not run the call; for an unknown outcome, say that it did not happen'),
  deciding('withdraw', 'take the request back for its user'),
  deciding('retry', 'say that the call did not happen, and run it again'),
  deciding('resolve', 'say that the call did happen').requiredOption(
    '--result <json-or-text>',
    'what it returned',
    jsonOrText,
  ),
]);
