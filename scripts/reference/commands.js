import { builtInCommands } from '../../src/app/cli/main.ts';
import { code, page, table } from './markdown.js';

const COMMON = ['--config', '--json'];

function sectionsOf(command, above = 'longrein') {
  const help = command.createHelp();
  const name = `${above} ${command.name()}`;
  const terms = command.registeredArguments.map((each) => {
    const term = `${each.name()}${each.variadic ? '...' : ''}`;
    return each.required ? `<${term}>` : `[${term}]`;
  });
  const rows = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => [each.name(), each.description]),
    ...help
      .visibleOptions(command)
      .filter(({ long }) => ![...COMMON, '--help'].includes(long))
      .map((option) => [option.flags, help.optionDescription(option)]),
  ];
  return [
    `${above === 'longrein' ? '##' : '###'} ${name.replace('longrein ', '')}`,
    `${code([name, ...terms].join(' '))}: ${command.description()}`,
    ...(rows.length > 0
      ? [
          table(
            ['Option', 'Meaning'],
            rows.map(([term, meaning]) => [code(term), meaning]),
          ),
        ]
      : []),
    ...command.commands.flatMap((each) => sectionsOf(each, name)),
  ];
}

export const commandsPage = async () =>
  page(
    'Commands',
    '[Command line](../cli.md) has the exit codes, and the options `--config` and `--json` that the commands share.',
    ...(await builtInCommands()).flatMap((command) => sectionsOf(command)),
  );
