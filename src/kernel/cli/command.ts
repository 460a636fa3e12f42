// What every command is built from.
import { Command, InvalidArgumentError } from 'commander';
import type { User } from '../../base/identity.ts';

export type CommonOptions = { config?: string; json?: boolean };
export type UserOptions = { user?: string; role?: string[]; tenant?: string };

/** A command with the options that all of them take. */
export function command(nameAndArguments: string, description: string): Command {
  const [name = '', ...parameters] = nameAndArguments.split(' ');
  const made = new Command(name)
    .description(description)
    .exitOverride()
    .showHelpAfterError('Add --help to see how to call it.');
  for (const parameter of parameters) made.argument(parameter);
  return made
    .option('-c, --config <file>', 'the config; by default longrein.yaml or longrein.config.ts')
    .option('--json', 'print JSON');
}

/** A command that only holds others. The first is what it does when none is named. */
export function group(name: string, description: string, commands: Command[]): Command {
  const made = new Command(name).description(description).exitOverride();
  for (const [index, each] of commands.entries()) made.addCommand(each, { isDefault: index === 0 });
  return made;
}

/** For an option that can be given several times. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const withUser = (target: Command, whose: string): Command =>
  target
    .option('--user <id>', whose)
    .option('--role <role>', 'a role of that user; repeatable', collect)
    .option('--tenant <tenant>', "that user's tenant");

/** To spread into a task, a filter or a decision. Empty when no option names a user. */
export function userFrom({ user, role, tenant }: UserOptions): { user?: User } {
  return user === undefined && !role && tenant === undefined
    ? {}
    : { user: { id: user ?? 'local', roles: role, tenant } };
}

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0.');
}
