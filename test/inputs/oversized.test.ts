import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createHarness } from '../../src/index.ts';
import { project } from '../support/cli.ts';
import { openTestHarness } from '../support/harness.ts';

const LONG = 'over 16 million characters';
const DEEP = 'nested over 64 levels';
const DEEP_DOCUMENT = 'nested over 256 levels';

const REFUSALS = {
  'long input': LONG,
  'deep input': DEEP,
  'input that shares one object': LONG,
  'long user': 'over 100,000 characters',
  'deep claims': DEEP,
  attachments: 'over 128 MB together',
  'long history': 'over 32 million characters',
  'many messages': 'over 100,000 messages',
  'deep message': DEEP,
  'long answer': LONG,
  'many calls': 'over 1000 calls',
  'deep arguments': DEEP,
  'long result': LONG,
  'endless stream': 'over 128 MB',
  'endless stream of the AI SDK': 'over 32 million characters',
  'deep schema': DEEP_DOCUMENT,
  'pattern of a schema': 'took over 2 s',
  'pattern of a guardrail': 'could not be checked',
  'pattern of a secret': 'took over 2 s',
  'long note': 'over 100,000 characters',
  'deep edit': DEEP,
  'deep callback': DEEP,
  'long step arguments': LONG,
  'long workflow output': LONG,
  'long memory': '16000 characters',
  'long config': 'over 8 MB',
  'deep config': DEEP_DOCUMENT,
  'config of many values': 'over a million lines and values',
  'aliases in a config': 'alias count',
  'alias of itself': 'holds itself',
  'deep OpenAPI': DEEP_DOCUMENT,
  'aliases in OpenAPI': 'alias count',
  'many cells': 'over 5 million cells',
};

test('each input past its limit is refused with the cause, in 384 MB of heap', { timeout: 180_000 }, async () => {
  const program = join(import.meta.dirname, 'oversized.ts');
  const { stdout, stderr, code } = await project().startNode(['--max-old-space-size=384', program]).ended;
  expect([code, stderr]).toEqual([0, expect.not.stringContaining('FATAL')]);
  const expected = Object.entries(REFUSALS).map(([name, cause]) => [name, expect.stringContaining(cause)]);
  expect(JSON.parse(stdout)).toEqual(Object.fromEntries(expected));
});

function openYaml(content: string | Buffer) {
  const file = join(project().folder, 'longrein.yaml');
  writeFileSync(file, content);
  return createHarness(file);
}

test('one anchor may be used a thousand times', async () => {
  const roles = Array.from({ length: 1000 }, (_, index) => `  r${index}: *all\n`).join('');
  const opening = openYaml(`store: ':memory:'\nroles:\n  first: &all [orders:read]\n${roles}`);
  await expect(opening.then((harness) => harness.close())).resolves.toBeUndefined();
});

test.each([
  ['a key given twice', 'roles:\n  a: [x]\n  a: [y]\n', 'longrein.yaml:3: "a" is given twice'],
  ['tabs', 'roles:\n\ta: [x]\n', 'indented with tabs'],
  ['another encoding', Buffer.from('roles: { café: [x] }', 'latin1'), 'is not UTF-8'],
])('a config with %s is refused with the cause', async (_, content, cause) => {
  await expect(openYaml(content)).rejects.toThrow(cause);
});

test('an input right at the limits is taken', async () => {
  const { harness } = await openTestHarness({
    workflows: [{ name: 'w', run: (_, input) => JSON.stringify(input).length }],
  });
  const deep = JSON.parse('['.repeat(64) + ']'.repeat(64));
  for (const [input, length] of [
    [deep, 128],
    ['a'.repeat(2 ** 24), 2 ** 24 + 2],
  ])
    expect((await harness.execute({ workflow: 'w', input })).output).toBe(length);
});
