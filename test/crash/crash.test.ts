import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { openTestHarness, OPERATOR } from '../support/harness.ts';
import { onEachRoute } from '../support/routes.ts';
import { tempFolder, TEST_KEY } from '../support/stores.ts';

onEachRoute('real processes', (newStore) => {
  async function setUp(common = {}) {
    const [store, ledger] = [await newStore(), join(tempFolder(), 'ledger')];
    writeFileSync(ledger, '');
    function start(options = {}) {
      const settings = JSON.stringify({ store, key: TEST_KEY, ledger, ...common, ...options });
      const child = fork(join(import.meta.dirname, 'program.ts'), [settings], {
        execArgv: [],
        stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      const ended = Promise.all([text(child.stdout), once(child, 'exit')]).then(
        ([out, [, signal]]) => signal ?? JSON.parse(out),
      );
      return { child, ended };
    }
    /** Two processes that open the store and resume at the same moment. */
    async function resumeTwice() {
      const both = [start({ waitsForGo: true }), start({ waitsForGo: true })];
      await Promise.all(both.map(({ child }) => once(child, 'message')));
      for (const { child } of both) child.send('go');
      return Promise.all(both.map(({ ended }) => ended));
    }
    const operator = async () => (await openTestHarness({ store })).harness;
    return { start, resumeTwice, operator, paid: () => readFileSync(ledger, 'utf8').trim().split('\n').join() };
  }

  test('after kill -9 inside a write, two resumers leave it to a person and repeat nothing', async () => {
    const { start, resumeTwice, operator, paid } = await setUp();
    expect(await start({ stopAt: 'after 2', signal: 'SIGKILL' }).ended).toBe('SIGKILL');
    const [first, second] = await resumeTwice();
    expect([first.waits, paid()]).toMatchObject([[{ kind: 'unknown-outcome', id: second.waits[0].id }], '1,2']);

    const harness = await operator();
    await harness.decide(first.waits[0].id, { action: 'resolve', result: 'paid 2', drive: false, ...OPERATOR });
    expect([(await resumeTwice()).map((run) => run.text), paid()]).toEqual([['All paid.', 'All paid.'], '1,2,3']);
    expect((await harness.audit.verify()).ok).toBe(true);
  });

  test.each(['model 1', 'before 2', 'after 2', 'model 3'])(
    'after kill -9 at "%s", reconcile lets two resumers finish alone',
    async (stopAt) => {
      const { start, resumeTwice, paid } = await setUp({ reconciles: true });
      expect(await start({ stopAt, signal: 'SIGKILL' }).ended).toBe('SIGKILL');
      expect([(await resumeTwice()).map((run) => run.text), paid()]).toEqual([['All paid.', 'All paid.'], '1,2,3']);
    },
  );

  test('an owner frozen inside a write is replaced, and when it wakes its result settles the wait', async () => {
    const { start, resumeTwice, operator, paid } = await setUp();
    const frozen = start({ stopAt: 'after 2', signal: 'SIGSTOP' });
    await once(frozen.child, 'message');
    expect((await resumeTwice()).map((run) => run.waits[0].kind)).toEqual(['unknown-outcome', 'unknown-outcome']);
    frozen.child.kill('SIGCONT');
    await frozen.ended;
    expect([(await start().ended).text, paid()]).toEqual(['All paid.', '1,2,3']);
    expect((await (await operator()).audit.verify()).ok).toBe(true);
  });

  test('an owner frozen before a write is fenced when it wakes', async () => {
    const { start, resumeTwice, paid } = await setUp({ reconciles: true });
    const frozen = start({ stopAt: 'model 2', signal: 'SIGSTOP' });
    await once(frozen.child, 'message');
    expect((await resumeTwice()).map((run) => run.text)).toEqual(['All paid.', 'All paid.']);
    frozen.child.kill('SIGCONT');
    expect([(await frozen.ended).text, paid()]).toEqual(['All paid.', '1,2,3']);
  });
});
