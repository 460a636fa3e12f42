import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Command, CommanderError } from 'commander';
import { codeOf, LongreinError } from '../../base/errors.ts';
import { remark } from '../../kernel/cli/terminal.ts';
import type { Declaration } from '../../kernel/plugin/plugin.ts';
import { findConfig } from '../config/load.ts';
import { PLUGINS } from '../wiring.ts';
import { chatCommand } from './commands/chat.ts';
import { checkCommand } from './commands/check.ts';
import { doctorCommand } from './commands/doctor.ts';
import { initCommand } from './commands/init.ts';
import { runCommand } from './commands/run.ts';
import { runsCommand, signalCommand } from './commands/runs.ts';
import { serveCommand } from './commands/serve.ts';
import { revokeCommand, tokenCommand } from './commands/token.ts';
import { waitsCommand } from './commands/waits.ts';
import { workerCommand } from './commands/worker.ts';
import { commandsOf } from './plugins.ts';
import { loadProject } from './project.ts';

const BUILT_IN: readonly Declaration[] = Object.values(PLUGINS);

export const builtInCommands = async (): Promise<Command[]> => [
  initCommand,
  runCommand,
  chatCommand,
  serveCommand,
  workerCommand,
  checkCommand,
  doctorCommand,
  runsCommand,
  waitsCommand,
  signalCommand,
  ...(await commandsOf(BUILT_IN)),
  tokenCommand,
  revokeCommand,
];

const EXIT_WRONG_CALL = 2;
const WRONG_CALL = /^(invalid_(task|user|filter|decision|config|arguments)|unknown_(agent|workflow|tool))$/;

/** Lets `--config FILE` stand before the command as well as after it. */
function moveConfigBack([node = '', script = '', ...words]: readonly string[]): string[] {
  const leading = /^(-c|--config)$/.test(words[0] ?? '') ? 2 : words[0]?.startsWith('--config=') ? 1 : 0;
  return [node, script, ...words.slice(leading), ...words.slice(0, leading)];
}

/** The config is read for its own plug-ins only when a command is not one of ours. */
async function pluginsOfProject(args: string[]): Promise<Declaration[]> {
  const { values } = parseArgs({ args, strict: false, options: { config: { type: 'string', short: 'c' } } });
  const config = typeof values.config === 'string' ? values.config : findConfig('.');
  if (config === undefined) return [];
  const { plugins, tools } = await loadProject({ config }, 'store');
  await tools.close();
  return plugins.filter(({ name }) => !BUILT_IN.some((ours) => ours.name === name));
}

export async function main(argv: readonly string[]): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const program = new Command('longrein').description('Durable, governed LLM agents.').version(version).exitOverride();
  for (const each of await builtInCommands()) program.addCommand(each);
  // A reader such as `head` may leave early, and the run should still end in order.
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') throw error;
  });

  const plugins = [...BUILT_IN];
  try {
    const words = moveConfigBack(argv);
    const name = (words[2] === 'help' ? words[3] : words[2]) ?? '-';
    if (!name.startsWith('-') && !program.commands.some((each) => each.name() === name)) {
      const own = await pluginsOfProject(words.slice(2));
      plugins.push(...own);
      for (const each of await commandsOf(own)) program.addCommand(each);
    }
    await program.parseAsync(words);
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_WRONG_CALL;
    else if (error instanceof LongreinError) {
      remark(error.message, 'red');
      const isWrongCall = WRONG_CALL.test(error.code) || plugins.some((each) => each.usageErrors?.includes(error.code));
      process.exitCode = isWrongCall ? EXIT_WRONG_CALL : 1;
    } else throw error;
  }
  // A tool that was given up, or a connection that the config opened, must not keep the command alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
