import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';

const files = {
  'longrein.yaml': 'store: ./store.db\nplugins: [./desk.js]\n',
  'desk.js': `
    import { definePlugin, LongreinError } from 'longrein';
    export default definePlugin({
      name: 'desk',
      commands: () => import('./commands.js'),
      usageErrors: ['unknown_desk'],
      configure: () => ({
        checks: {
          warnings: () => ['No desk is staffed.'],
          doctor: async () => [{ check: 'desk', status: 'fail', message: 'It does not answer.' }],
        },
        start: () => ({
          api: () => ({
            deskOf(name) {
              if (name === 'refunds') return 'Ann';
              throw new LongreinError('unknown_desk', 'There is no such desk.', 'Try refunds.');
            },
          }),
        }),
      }),
    });`,
  'commands.js': `
    export const commands = (cli) => [
      cli.command('desk <name>', 'say who is there').action((name, options) =>
        cli.withHarness(options, 'store', async (harness) => cli.print(harness.deskOf(name)))),
    ];`,
};

test("a project's plug-in adds a command", async () => {
  const { cli } = project(files);
  expect(await cli(['-c', 'longrein.yaml', 'desk', 'refunds'])).toMatchObject({ code: 0, stdout: 'Ann\n' });
  expect(await cli(['desk', 'sales'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no such desk') });
  expect(await cli(['dsek'])).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean desk?') });
});

test("doctor reports what a project's plug-in finds", async () => {
  const { code, stdout } = await project(files).cli(['doctor', '--json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings).toEqual(
    expect.arrayContaining([
      { check: 'config', status: 'warn', message: 'No desk is staffed.' },
      { check: 'desk', status: 'fail', message: 'It does not answer.' },
    ]),
  );
});
