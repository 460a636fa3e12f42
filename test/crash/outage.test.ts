import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { findPostgres, startPostgres } from '../support/postgres-server.ts';
import { tempFolder, TEST_KEY } from '../support/stores.ts';

describeWith('PostgreSQL', findPostgres(), 'a lost database', () => {
  test('starts no tool, keeps a result that came meanwhile, and lets the run resume', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const pay = testTool('pay', 'write');
    pay.execute.mockImplementationOnce(() => (server.crash(), 'paid as the database went down'));
    const script = byStep(calling(['pay', { id: '1' }]), calling(['pay', { id: '2' }]), 'Done.');
    const { harness } = await openAgent(script, { store: server.url, tools: [pay] });
    const stream = harness.stream({ input: 'Go' });
    await expect(stream.result).rejects.toMatchObject({
      code: 'store_unavailable',
      message: expect.stringContaining(stream.runId),
    });
    await expect(harness.execute({ input: 'Go' })).rejects.toMatchObject({ code: 'store_unavailable' });
    expect(pay.execute).toHaveBeenCalledOnce();

    server.start();
    await expect.poll(async () => (await harness.resume(stream.runId)).status).toBe('completed');
    expect(pay.execute.mock.calls.map(([args]) => args.id)).toEqual(['1', '2']);
    expect((await harness.audit.verify()).ok).toBe(true);
  });
});

test('on a disk that takes no more, no write starts unrecorded, and the run resumes later', () => {
  const folder = tempFolder();
  const ledger = join(folder, 'ledger');
  const run = (store, blocks) => {
    const settings = JSON.stringify({ store, key: TEST_KEY, ledger, reconciles: true });
    // The limit on a file's size makes writes fail as a full disk does.
    const limited = [
      `ulimit -f ${blocks}; exec "$@"`,
      'bash',
      process.execPath,
      join(import.meta.dirname, 'program.ts'),
      settings,
    ];
    return spawnSync('bash', ['-c', ...limited], { encoding: 'utf8' });
  };
  const paid = () => readFileSync(ledger, 'utf8').trim().split('\n').filter(Boolean);

  // The least room in which the run starts to pay and cannot finish depends on the schema, so it is searched for.
  let [least, most] = [16, 2048];
  for (let round = 0; round < 12; round++) {
    const [store, blocks] = [join(folder, `${round}.db`), Math.floor((least + most) / 2)];
    writeFileSync(ledger, '');
    const { stderr } = run(store, blocks);
    if (paid().length === 0) least = blocks;
    else if (paid().length === 3) most = blocks;
    else {
      expect(stderr).toContain('store_unavailable');
      expect([JSON.parse(run(store, 'unlimited').stdout).text, paid()]).toEqual(['All paid.', ['1', '2', '3']]);
      return;
    }
  }
  throw new Error('No limit stopped the run half-way.');
});
