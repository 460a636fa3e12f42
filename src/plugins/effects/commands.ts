import type { Command } from 'commander';
import type { Cli } from '../../kernel/cli/cli.ts';
import {
  command,
  type CommonOptions,
  group,
  parseCount,
  userFrom,
  type UserOptions,
  withUser,
} from '../../kernel/cli/command.ts';
import { oneLine, print, printJson, printList } from '../../kernel/cli/terminal.ts';
import type { EffectFilter, EffectsMembers } from './api.ts';

type ListOptions = CommonOptions & UserOptions & Omit<EffectFilter, 'user'>;

const list = (cli: Cli<EffectsMembers>): Command =>
  command('list', 'list the writes, newest first')
    .option('--tool <tool>', 'only of this tool')
    .option('--user <id>', 'only of this user')
    .option('--tenant <tenant>', 'only in this tenant')
    .option('--since <time>', 'a date, a time with its zone, or an age such as 24h')
    .option('--until <time>', 'the same, and left out')
    .option('--limit <count>', 'how many', parseCount, 50)
    .option('--before <effect>', 'only older than this effect')
    .action((options: ListOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const { tool, user, tenant, since, until, limit, before } = options;
        const filter = { tool, tenant, since, until, limit, before, ...(user && { user: { id: user, tenant } }) };
        printList(await harness.effects.list(filter), options, 'There is no such write.', {
          EFFECT: (effect) => effect.id,
          AT: (effect) => effect.at,
          OUTCOME: (effect) => effect.outcome + (effect.releasedAt ? ', released' : ''),
          USER: (effect) => effect.user?.id ?? '',
          CALL: (effect) => oneLine(`${effect.tool} ${JSON.stringify(effect.args) ?? ''}`, 200),
        });
      }),
    );

const release = (cli: Cli<EffectsMembers>): Command =>
  withUser(
    command('release <effect>', "free a write's `once` key, so that it may be made again"),
    'release as this user, and not as the operator',
  ).action((id: string, options: CommonOptions & UserOptions) =>
    cli.withHarness(options, 'store', async (harness) => {
      const { user } = userFrom(options);
      const effect = await harness.effects.release(id, user ? { user } : { operator: true });
      if (options.json) printJson(effect);
      else print(`Released: ${effect.tool} may run again with this key.`);
    }),
  );

export const commands = (cli: Cli<EffectsMembers>): Command[] => [
  group('effects', 'list the writes that were made, and free their keys', [list(cli), release(cli)]),
];
