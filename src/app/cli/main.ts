import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { codeOf, LongreinError } from '../../base/errors.ts';
import { auditCommand } from '../../plugins/audit/commands.ts';
import { chatCommand } from './commands/chat.ts';
import { checkCommand } from './commands/check.ts';
import { doctorCommand } from './commands/doctor.ts';
import { eraseCommand } from './commands/erase.ts';
import { evalCommand } from '../../plugins/evals/commands/eval.ts';
import { forkCommand } from '../../plugins/evals/commands/fork.ts';
import { initCommand } from './commands/init.ts';
import { memoryCommand } from '../../plugins/memory/commands.ts';
import { promptsCommand } from '../../plugins/prompts/commands.ts';
import { replayCommand } from '../../plugins/evals/commands/replay.ts';
import { runCommand } from './commands/run.ts';
import { runsCommand } from './commands/runs.ts';
import { serveCommand } from './commands/serve.ts';
import { storeCommand } from './commands/store.ts';
import { tokenCommand } from './commands/token.ts';
import { toolsCommand } from '../../plugins/toolbox/commands.ts';
import { tuneCommand } from '../../plugins/evals/commands/tune.ts';
import { waitsCommand } from './commands/waits.ts';
import { workerCommand } from './commands/worker.ts';
import { remark } from '../../kernel/cli/terminal.ts';

export const COMMANDS = [
  initCommand,
  runCommand,
  chatCommand,
  serveCommand,
  workerCommand,
  checkCommand,
  doctorCommand,
  runsCommand,
  waitsCommand,
  toolsCommand,
  promptsCommand,
  memoryCommand,
  auditCommand,
  eraseCommand,
  storeCommand,
  replayCommand,
  forkCommand,
  evalCommand,
  tuneCommand,
  tokenCommand,
];

const EXIT_WRONG_CALL = 2;
const WRONG_CALL =
  /^(invalid_(task|user|filter|decision|config|arguments|prompt|memory)|unknown_(agent|workflow|tool))$/;

/** Lets `--config FILE` stand before the command as well as after it. */
function moveConfigBack([node = '', script = '', ...words]: readonly string[]): string[] {
  const leading = /^(-c|--config)$/.test(words[0] ?? '') ? 2 : words[0]?.startsWith('--config=') ? 1 : 0;
  return [node, script, ...words.slice(leading), ...words.slice(0, leading)];
}

export async function main(argv: readonly string[]): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const program = new Command('longrein').description('Durable, governed LLM agents.').version(version).exitOverride();
  for (const each of COMMANDS) program.addCommand(each);
  // A reader such as `head` may leave early, and the run should still end in order.
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') throw error;
  });

  try {
    await program.parseAsync(moveConfigBack(argv));
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_WRONG_CALL;
    else if (error instanceof LongreinError) {
      remark(error.message, 'red');
      process.exitCode = WRONG_CALL.test(error.code) ? EXIT_WRONG_CALL : 1;
    } else throw error;
  }
  // A tool that was given up, or a connection that the config opened, must not keep the command alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
