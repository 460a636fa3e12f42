import { type Command, InvalidArgumentError } from 'commander';
import { jsonOrText } from '../../../base/json.ts';
import type { Cli } from '../../../kernel/cli/cli.ts';
import { command, type CommonOptions, parseCount } from '../../../kernel/cli/command.ts';
import { LiveView } from '../../../kernel/cli/live.ts';
import { remark } from '../../../kernel/cli/terminal.ts';
import type { EvalsMembers } from '../api.ts';
import type { ForkOptions } from '../fork.ts';

function addResult(pair: string, results: Record<string, unknown> = {}): Record<string, unknown> {
  const [, callId, result] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (!callId || result === undefined) throw new InvalidArgumentError('Write it as CALL=RESULT, such as call_1=late.');
  // A model reads a result as text, and a workflow's code as a value.
  return { ...results, [callId]: /^call_\d+$/.test(callId) ? result : jsonOrText(result) };
}

export const forkCommand = (cli: Cli<EvalsMembers>): Command =>
  command('fork <run>', 'go on from a step of a run, in a new session and with no real write')
    .option('--at <step>', "the first step to take again: its number, or a workflow's key", (text) =>
      /^\d+$/.test(text) ? parseCount(text) : text,
    )
    .option('--instructions <text>', "in place of the agent's instructions")
    .option('--model <name>', 'another model of the config')
    .option('--result <call=result>', "another result for an earlier call, or a workflow's step; repeatable", addResult)
    .option('--writes', 'let new writes really run')
    .action((id: string, options: CommonOptions & ForkOptions & { result?: Record<string, unknown> }) =>
      cli.withHarness(options, 'models', async (harness) => {
        const { at, instructions, model, result: results, writes } = options;
        const run = await harness.fork(id, { at, instructions, model, results, writes });
        const view = new LiveView(options);
        view.onEvent({ type: 'text.delta', text: run.text });
        view.exit(run);
        if (!options.json) remark(`See its steps with: longrein runs show ${run.id}`);
      }),
    );
