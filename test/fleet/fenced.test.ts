import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { openHost } from '../../src/kernel/plugin/host.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { ANN, shop } from '../stored/shop.ts';
import { onEachStore } from '../support/stores.ts';

onEachStore('a caller that loses its lease', (newStore) => {
  /** As after a freeze, or beside a node whose clock is ahead: `lose` comes before the first append that `isDue`. */
  async function open(isDue, lose) {
    const written = [];
    const host = await openHost(await deploy(shop((what) => written.push(what), { store: await newStore() })));
    onTestFinished(() => host.harness().close());
    const { store } = host.journal;
    const append = store.append.bind(store);
    const spy = vi.spyOn(store, 'append').mockImplementation(async (appends) => {
      if (isDue(written)) {
        spy.mockRestore();
        await store.expire(host.runtime.leases.holder);
        await store.claim(appends[0].session, 'another', 1);
        await lose?.(host);
      }
      return append(appends);
    });
    return { harness: host.harness(), written };
  }

  test('before its task is stored still has it done, once', async () => {
    const { harness, written } = await open(() => true);
    expect(await harness.execute({ input: 'charge', user: ANN })).toMatchObject({ status: 'completed' });
    expect(written).toEqual(['charge']);
    expect(await harness.runs.list()).toHaveLength(1);
  });

  test('does not begin again a run that had written, and whose row has gone', async () => {
    const { harness, written } = await open(
      ({ length }) => length > 0,
      ({ database }) => database.query(sql`DELETE FROM longrein_runs`),
    );
    await harness.execute({ input: 'charge', user: ANN }).catch(() => {});
    expect(written).toEqual(['charge']);
  });
});
