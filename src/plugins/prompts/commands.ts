import { resolve } from 'node:path';
import type { Command } from 'commander';
import { LongreinError } from '../../base/errors.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import { command, type CommonOptions, group, parseCount } from '../../kernel/cli/command.ts';
import { print, printJson, printList } from '../../kernel/cli/terminal.ts';
import type { PromptInfo, PromptsApi } from './api.ts';
import { readPromptFile } from './file.ts';

type Members = { prompts: PromptsApi };
type PromptsCli = Cli<Members>;

const showCanary = ({ canary }: PromptInfo): string =>
  canary ? `${canary.version} (${Number((canary.share * 100).toFixed(2))}%)` : '-';

const changing = (
  cli: PromptsCli,
  options: CommonOptions,
  change: (harness: Members) => Promise<PromptInfo>,
): Promise<void> =>
  cli.withHarness(options, 'store', async (harness) => {
    const prompt = await change(harness);
    if (options.json) printJson(prompt);
    else
      print(
        `${prompt.name}: version ${prompt.stable} is stable${prompt.canary ? `, and ${showCanary(prompt)} is the canary` : ''}.`,
      );
  });

const list = (cli: PromptsCli): Command =>
  command('list', 'list the prompts and their versions in use').action((options: CommonOptions) =>
    cli.withHarness(options, 'store', async (harness) => {
      printList(await harness.prompts.list(), options, 'There are no versioned prompts.', {
        PROMPT: (prompt) => prompt.name,
        STABLE: (prompt) => String(prompt.stable),
        CANARY: showCanary,
        VERSIONS: (prompt) => String(prompt.versions.length),
      });
    }),
  );

const show = (cli: PromptsCli): Command =>
  command('show <name> [version]', "print a version's text; by default the stable one").action(
    (name: string, version: string | undefined, options: CommonOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const prompt = await harness.prompts.get(name, {
          version: version === undefined ? undefined : Number(version),
        });
        if (options.json) printJson(prompt);
        else print(prompt.text);
      }),
  );

const publish = (cli: PromptsCli): Command =>
  command('publish <name> <file>', "store a file's text as a new version")
    .option('--canary [share]', 'give it to a share of the sessions only; 5% by default')
    .action((name: string, file: string, options: CommonOptions & { canary?: true | `${number}%` }) =>
      changing(cli, options, async (harness) => {
        const written = await readPromptFile(resolve(file));
        if (!written) throw new LongreinError('invalid_prompt', `There is no file ${file}.`, 'Check the path.');
        return harness.prompts.publish(name, written.text, { canary: options.canary ?? written.share });
      }),
    );

const promote = (cli: PromptsCli): Command =>
  command('promote <name>', 'give the canary to all sessions').action((name: string, options: CommonOptions) =>
    changing(cli, options, (harness) => harness.prompts.promote(name)),
  );

const rollback = (cli: PromptsCli): Command =>
  command('rollback <name>', 'withdraw the canary or, if there is none, go back one version')
    .option('--to <version>', 'go to this version instead', parseCount)
    .action((name: string, options: CommonOptions & { to?: number }) =>
      changing(cli, options, (harness) => harness.prompts.rollback(name, { to: options.to })),
    );

export const commands = (cli: PromptsCli): Command[] => [
  group('prompts', 'list, publish, promote and roll back prompts', [
    list(cli),
    show(cli),
    publish(cli),
    promote(cli),
    rollback(cli),
  ]),
];
