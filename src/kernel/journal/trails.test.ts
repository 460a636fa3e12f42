import { expect, onTestFinished, test } from 'vitest';
import { onEachStore, TEST_KEY } from '../../../test/support/stores.ts';
import { systemClock } from '../../base/clock.ts';
import { openStore } from '../stores/open.ts';
import { Journal } from './journal.ts';

async function openJournal(location) {
  const { store, keyring } = await openStore(location, TEST_KEY, systemClock);
  onTestFinished(() => store.close());
  return new Journal(store, keyring, systemClock);
}

onEachStore('journals of no session', (newStore) => {
  test('two processes that write at once lose nothing, keep their own order, and leave no session or lease', async () => {
    const location = await newStore();
    const journals = [await openJournal(location), await openJournal(location)];
    await Promise.all(
      journals.map(async ({ trails }, writer) => {
        for (let n = 0; n < 10; n += 2)
          await Promise.all([n, n + 1].map((each) => trails.append({ owner: 'o', tenant: 't' }, { writer, n: each })));
      }),
    );
    const [{ store }] = journals;
    const events = [];
    for (const row of await store.scanSessions('', 10))
      await journals[0].read(row, 0, (some) => void events.push(...some));
    for (const writer of [0, 1])
      expect(events.filter((event) => event.writer === writer).map(({ n }) => n)).toEqual([
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
      ]);
    expect(await store.listSessions({ limit: 10 })).toEqual([]);
    expect(await store.holders()).toEqual([]);
  });
});
