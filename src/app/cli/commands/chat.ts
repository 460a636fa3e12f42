import { createInterface } from 'node:readline';
import { command, type CommonOptions, userFrom, type UserOptions, withUser } from '../../../kernel/cli/command.ts';
import { cancellable, describeWait, LiveView } from '../../../kernel/cli/live.ts';
import { remark } from '../../../kernel/cli/terminal.ts';
import { randomHex } from '../../../kernel/runtime/addresses.ts';
import type { Decision, Run, Wait } from '../../../kernel/runtime/run.ts';
import type { Harness } from '../../api.ts';
import { concernsOfNoRole } from '../concerns.ts';
import { withHarness } from '../project.ts';
import { streamTask } from './run.ts';

type Options = CommonOptions & UserOptions & { agent?: string; session?: string };

/** Resolves to nothing at the end of input. */
type Ask = (prompt: string) => Promise<string | undefined>;

async function askDecision(wait: Wait, ask: Ask): Promise<Decision | undefined> {
  remark(describeWait(wait), 'yellow');
  const typed = (await ask(`${wait.actions.join(', ')}, or Enter to leave it open: `))?.trim().toLowerCase();
  const matching = typed ? wait.actions.filter((action) => action.startsWith(typed)) : [];
  const [action] = matching;
  if (!action || matching.length > 1) return typed ? askDecision(wait, ask) : undefined;
  if (action !== 'resolve') return { action, operator: true } as Decision;
  const result = await ask('What did the call return? ');
  return result === undefined ? undefined : { action, result, operator: true };
}

async function settleWaits(harness: Harness, first: Run, ask: Ask, options: Options): Promise<void> {
  for (let run = first; run.status === 'waiting';) {
    const {
      id,
      waits: [wait],
    } = run;
    const decision = wait && (await askDecision(wait, ask));
    if (!decision) return;
    const view = new LiveView(options);
    run = await cancellable(
      () => harness.cancel(id),
      () => harness.decide(wait.id, decision, view),
    );
    view.finish(run);
  }
}

async function chat(options: Options): Promise<void> {
  await withHarness(options, 'models', async (harness, deployment) => {
    if (!options.role) for (const each of concernsOfNoRole(deployment, options.agent)) remark(each, 'yellow');
    const { agent, session = `chat_${randomHex(6)}` } = options;
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    const lines = terminal[Symbol.asyncIterator]();
    let isOpen = true;
    terminal.on('close', () => (isOpen = false));
    // The terminal is in raw mode, so Ctrl-C comes here. It cancels a run in progress, and otherwise ends the chat.
    terminal.on('SIGINT', () => process.emit('SIGINT') || terminal.close());
    const ask: Ask = async (prompt) => {
      terminal.setPrompt(prompt);
      if (isOpen) terminal.prompt();
      return (await lines.next()).value as string | undefined;
    };

    remark(`Session ${session}. Ctrl-C stops an answer; Ctrl-D leaves.`);
    try {
      for (let input = await ask('> '); input !== undefined; input = await ask('> ')) {
        if (input.trim() === '') continue;
        const view = new LiveView(options);
        const run = await streamTask(harness, { agent, session, input, ...userFrom(options) }, view);
        view.finish(run);
        await settleWaits(harness, run, ask, options);
      }
    } finally {
      terminal.close();
    }
  });
}

export const chatCommand = withUser(
  command('chat', 'talk to an agent, and decide its waits as the operator'),
  'chat as this user',
)
  .option('--agent <name>', 'needed when the config has several')
  .option('--session <name>', 'go on with this conversation')
  .action(chat);
