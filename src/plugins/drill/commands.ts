import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { importModule } from '../../base/config/files.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions } from '../../kernel/cli/command.ts';
import { print, printJson } from '../../kernel/cli/terminal.ts';
import type { DrillApi, DrillReport, DrillSetup } from './types.ts';

async function loadSetup(file: string): Promise<DrillSetup> {
  const setup = { ...((await importModule(file)).default as DrillSetup) };
  return typeof setup.config === 'string' ? { ...setup, config: resolve(dirname(file), setup.config) } : setup;
}

function show({ trials, findings }: DrillReport): void {
  for (const { message, trial, fix } of findings) print(`${message}\n  Seen with: ${trial}.\n  Fix: ${fix}\n`);
  print(`${trials} trials, ${findings.length} finding(s).`);
}

export const commands = (cli: Cli<DrillApi>): Command[] => [
  command('drill <run>', "crash-test your own tools with a recorded run's answers")
    .requiredOption('--setup <file>', 'a module that exports { config, effects, reset } for your test services')
    .action((runId: string, options: CommonOptions & { setup: string }) =>
      cli.withHarness(options, 'store', async (harness) => {
        const report = await harness.drill(runId, await loadSetup(resolve(options.setup)));
        (options.json ? printJson : show)(report);
        if (!report.ok) process.exitCode = 1;
      }),
    ),
];
