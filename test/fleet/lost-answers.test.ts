// What a failover does to single commits. The store's answers are lost on cue.
import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { LongreinError, ToolError } from '../../src/base/errors.ts';
import { openHost } from '../../src/kernel/plugin/host.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, never, testTool } from '../support/harness.ts';
import { onEachStore, TEST_KEY } from '../support/stores.ts';

const down = () => new LongreinError('store_unavailable', 'The connection was lost.', 'Wait.');

onEachStore('a write whose owner loses the store', (newStore) => {
  /** The first commit that `isDue` fails, after the store has taken it if `isTaken`. The owner is cut off until `heal`. */
  async function loseCommit(execute, isDue, isTaken) {
    const pay = testTool('pay', 'write', execute, { timeout: '2s' });
    const config = {
      store: await newStore(),
      key: TEST_KEY,
      log: () => {},
      models: { model: scriptedModel(byStep(calling('pay'), 'Done.')) },
      tools: [pay],
      agents: { main: { model: 'model', instructions: 'Pay.', tools: ['pay'] } },
    };
    const [owner, next] = [await openHost(await deploy(config)), await openHost(await deploy(config))];
    const healed = Promise.withResolvers<void>();
    onTestFinished(() => (healed.resolve(), Promise.all([owner, next].map((host) => host.harness().close()))));
    const { store } = owner.journal;
    const [append, readRecords, post] = [store.append, store.readRecords, store.post].map((each) => each.bind(store));
    const lost = Promise.withResolvers<void>();
    const spy = vi.spyOn(store, 'append').mockImplementation(async (appends) => {
      if (!isDue(appends[0], pay)) return append(appends);
      spy.mockRestore();
      if (isTaken) await append(appends);
      vi.spyOn(store, 'readRecords').mockImplementation((...args) => healed.promise.then(() => readRecords(...args)));
      vi.spyOn(store, 'post').mockImplementation((...args) => healed.promise.then(() => post(...args)));
      lost.resolve();
      throw down();
    });
    const { id } = await next.harness().submit({ input: 'Pay' });
    void owner
      .harness()
      .resume(id)
      .catch(() => {});
    await lost.promise;
    await owner.runtime.leases.idle();
    await store.expire(owner.runtime.leases.holder);
    const status = async () => (await next.harness().runs.get(id)).status;
    return { pay, status, owner, next, heal: healed.resolve, takeOver: () => next.harness().resume(id) };
  }
  const isIntent = ({ effects }) => effects?.length > 0;

  test('runs once if its intent was stored and the answer lost', async () => {
    const { pay, status, heal, takeOver } = await loseCommit(undefined, isIntent, true);
    expect(await takeOver()).toMatchObject({ waits: [{ kind: 'unknown-outcome' }] });
    heal();
    await expect.poll(status).toBe('completed');
    expect(pay.execute).toHaveBeenCalledOnce();
  });

  test('asks nobody meanwhile if the next owner saw the outage too', async () => {
    const { pay, next, heal, takeOver } = await loseCommit(undefined, isIntent, true);
    const asked = vi.spyOn(next.runtime.services, 'sinceOutageMs').mockImplementation(() => (heal(), 0));
    expect(await takeOver()).toMatchObject({ status: 'completed' });
    expect(asked).toHaveBeenCalled();
    expect(await next.database.query(sql`SELECT id FROM longrein_waits`)).toEqual([]);
    expect(pay.execute).toHaveBeenCalledOnce();
  });

  test("says nothing of the next owner's try if its intent was not stored", async () => {
    const { pay, status, owner, heal, takeOver } = await loseCommit(never, isIntent, false);
    expect(await takeOver()).toMatchObject({ waits: [{ kind: 'unknown-outcome' }] });
    heal();
    await owner.harness().close();
    expect(owner.journal.store.post).not.toHaveBeenCalled();
    expect(await status()).toBe('waiting');
    expect(pay.execute).toHaveBeenCalledOnce();
  });

  test('is left to no person if its tool said that nothing happened', async () => {
    const decline = () => Promise.reject(new ToolError('The card was declined.'));
    const { status, heal, takeOver } = await loseCommit(decline, (_, pay) => pay.execute.mock.calls.length > 0, false);
    await takeOver();
    heal();
    await expect.poll(status).toBe('completed');
  });
});
