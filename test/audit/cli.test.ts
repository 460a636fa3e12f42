import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { project } from '../support/cli.ts';
import { openSql } from './support.ts';

const CONFIG = `import { scriptedModel } from 'longrein/testing';
export default { store: 'store.db', models: { main: scriptedModel(() => 'Hello.') }, agents: { main: { model: 'main', instructions: 'Help.' } } };`;

const SLOW = { timeout: 60_000 };

test('a checkpoint is checked with no store, and verify names the first bad record', SLOW, async () => {
  const { cli, folder } = project({ 'longrein.config.ts': CONFIG });
  await cli(['run', 'Hi']);
  const [checkpoint, pem] = [(await cli(['audit', 'checkpoint'])).stdout, (await cli(['audit', 'public-key'])).stdout];
  const elsewhere = project({
    'key.pem': pem,
    'good.json': checkpoint,
    'bad.json': checkpoint.replace('"number":2', '"number":3'),
  });
  const check = async (file) => (await elsewhere.cli(['audit', 'check', file, '--public-key', 'key.pem'])).code;
  expect([await check('good.json'), await check('bad.json')]).toEqual([0, 1]);

  writeFileSync(join(folder, 'kept.json'), checkpoint);
  expect(await cli(['audit', 'verify', '--checkpoint', 'kept.json'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Intact/),
  });
  await (
    await openSql(join(folder, 'store.db'))
  )('UPDATE longrein_records SET at = at + 1');
  const { code, stdout } = await cli(['audit', 'verify']);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^Record 1 of session \w+ was changed or moved\./)]);
});

test('an export follows a run, a rotation, an erasure and a pruning, each from another process', SLOW, async () => {
  const { cli, start } = project({ 'longrein.config.ts': CONFIG });
  await cli(['run', '--user', 'ana', 'Hi']);
  const { child, output, ended } = start(['audit', 'export', '--follow', '--cursor', 'siem']);
  await vi.waitFor(() => expect(output.stdout).toContain('run.end'), 20_000);
  expect((await cli(['store', 'rotate-key'])).stdout).toMatch(/^Wrapped 1 key/);
  expect(JSON.parse((await cli(['erase', 'ana', '--json'])).stdout)).toEqual({ journals: 1 });
  await vi.waitFor(() => expect(output.stdout).toContain('user.erase'), 20_000);
  child.kill('SIGINT');
  const { code, stdout } = await ended;
  const actions = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).action);
  expect([code, actions]).toEqual([0, ['run.start', 'model.call', 'run.end', 'store.rotate-key', 'user.erase']]);
  expect((await cli(['store', 'prune', '--older-than', '1ms'])).stdout).toBe('Removed 2 journal(s).\n');
  expect((await cli(['audit', 'export', '--format', 'csv'])).stdout).toMatch(
    /^\uFEFFat,who,.*\r\n.*"store.prune".*\r\n$/,
  );
});
