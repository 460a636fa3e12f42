import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';

test('the commands replay, fork, evaluate and tune', { timeout: 60_000 }, async () => {
  const config = (instructions) => `import { scriptedModel } from 'longrein/testing';
    export default { models: { m: scriptedModel(({ instructions }) => instructions) }, agents: { a: { model: 'm', instructions: '${instructions}' } } };`;
  const { cli, folder } = project({
    'longrein.config.ts': config('Hello.'),
    'other.config.ts': config('Bye.'),
    'cases.yaml': '- { name: greets <all>, input: Hi, expect: { contains: hello } }',
  });
  const { id } = JSON.parse((await cli(['run', '--json', 'Hi'])).stdout);
  expect((await cli(['replay', id])).code).toBe(0);
  expect(await cli(['replay', id, '-c', 'other.config.ts'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('replayed: Bye.'),
  });
  expect((await cli(['fork', id, '--instructions', 'Forked.'])).stdout).toContain('Forked.');
  expect(
    await cli(['eval', 'cases.yaml', '--against', 'other.config.ts', '--junit', 'out.xml', '--save']),
  ).toMatchObject({ code: 0, stdout: expect.stringMatching(/1\/1 +0\/1/) });
  expect(readFileSync(join(folder, 'out.xml'), 'utf8')).toContain('name="greets &#60;all&#62;"');
  expect((await cli(['eval', 'cases.yaml', '-c', 'other.config.ts'])).code).toBe(1);
  expect((await cli(['tune'])).stdout).toContain('Nothing to propose from 1 run');
});

test("an eval sees the config's knowledge, and says that it has none of the store's", { timeout: 60_000 }, async () => {
  const config = (more) => `import { scriptedModel } from 'longrein/testing';
    export default { ${more} models: { m: scriptedModel(({ messages }) => messages[0].content) }, agents: { a: { model: 'm', instructions: 'Help.', memory: true } } };`;
  const { cli } = project({
    'longrein.config.ts': config(''),
    'known.config.ts': config("knowledge: './handbook',"),
    'handbook/water.md': 'The excess for burst pipes is 250 euros.',
    'cases.yaml': '- { name: excess, input: What is the excess for burst pipes?, expect: { contains: 250 euros } }',
  });
  expect(await cli(['eval', 'cases.yaml'])).toMatchObject({ code: 1, stdout: expect.stringContaining('empty store') });
  expect((await cli(['eval', 'cases.yaml', '-c', 'known.config.ts'])).code).toBe(0);
});
