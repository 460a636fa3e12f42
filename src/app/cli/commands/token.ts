import { collect, command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { printJson } from '../../../kernel/cli/terminal.ts';
import { withHarness } from '../project.ts';

type Options = CommonOptions & { user: string; role?: string[]; tenant?: string; session?: string; expires: string };

export const tokenCommand = command('token', 'print a bearer token for the HTTP API')
  .requiredOption('--user <id>', 'whose token it is')
  .option('--role <role>', 'a role of that user; repeatable', collect)
  .option('--tenant <tenant>', "that user's tenant")
  .option('--session <name>', 'confine it to this session')
  .option('--expires <duration>', 'how long it lasts', '12h')
  .action((options: Options) =>
    withHarness(options, 'store', async (harness) => {
      const { user: id, role: roles, tenant, session, expires } = options;
      const token = await harness.token({ id, roles, tenant, session }, { expires });
      if (options.json) printJson({ token });
      else process.stdout.write(`${token}\n`);
    }),
  );

export const revokeCommand = command('revoke', "refuse a bearer token from now on, or all of a user's")
  .option('--token <token>', 'the token')
  .option('--user <id>', 'whose tokens')
  .option('--tenant <tenant>', "that user's tenant")
  .action((options: Options & { token?: string }) =>
    withHarness(options, 'store', async (harness) => {
      const { token, user: id, tenant } = options;
      await harness.revoke({ token, user: id === undefined ? undefined : { id, tenant } });
      if (options.json) printJson({ revoked: true });
      else process.stdout.write('Revoked.\n');
    }),
  );
