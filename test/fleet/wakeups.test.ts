import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { LocalWakeups } from '../../src/kernel/stores/local-wakeups.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { BossWakeups } from '../../src/kernel/stores/postgres/wakeups.ts';
import { describeWithPostgres, newPostgres, onEachStore } from '../support/stores.ts';

/** One process's wake-ups. `hear` listens to a lane, and returns the growing list of subjects. */
async function open(url: string) {
  const [clock, stop] = [systemClock, new AbortController()];
  const database = await openDatabase(url, clock);
  const log = (entry) => expect.soft(entry).toBeUndefined();
  const wakeups =
    database.dialect === 'postgres' ? new BossWakeups({ url, database, clock, log }) : new LocalWakeups(clock);
  onTestFinished(async () => {
    stop.abort();
    await wakeups.close();
    await database.close();
  });
  function hear(lane, then = () => {}) {
    const heard = [];
    wakeups.listen(lane, (subject) => (heard.push(subject), then()), stop.signal);
    return heard;
  }
  return { wakeups, hear, stop };
}

onEachStore('wake-ups', (newStore) => {
  test('reach the listener of their lane, and no other', async () => {
    const { wakeups, hear } = await open(await newStore());
    const [plain, heavy] = [hear('sessions'), hear('sessions/cpu-heavy')];
    wakeups.send({ lane: 'sessions/cpu-heavy', subject: 'a' });
    wakeups.send({ lane: 'nobody', subject: 'b' });
    wakeups.send({ lane: 'sessions', subject: 'c' });
    await expect.poll(() => [plain, heavy]).toEqual([['c'], ['a']]);
  });

  test('come at their time, and never before', async () => {
    const { wakeups, hear } = await open(await newStore());
    const times = [];
    const heard = hear('lane', () => void times.push(Date.now()));
    const atMs = Date.now() + 1500;
    wakeups.send({ lane: 'lane', subject: 'far', atMs: atMs + 3_600_000 });
    wakeups.send({ lane: 'lane', subject: 'soon', atMs });
    wakeups.send({ lane: 'lane', subject: 'overdue', atMs: 0 });
    await expect.poll(() => heard.toSorted()).toEqual(['overdue', 'soon']);
    // Node's timers may be a millisecond early.
    expect(times[heard.indexOf('soon')]).toBeGreaterThanOrEqual(atMs - 1);
  });

  test('wait for a busy listener, which hears one after the last of a burst', async () => {
    const { wakeups, hear } = await open(await newStore());
    const busy = Promise.withResolvers();
    const heard = hear('lane', () => busy.promise);
    wakeups.send({ lane: 'lane', subject: 'first' });
    await expect.poll(() => heard).toEqual(['first']);
    for (let index = 0; index < 1000; index++) wakeups.send({ lane: 'lane', subject: `s${index}` });
    await sleep(200);
    expect(heard).toEqual(['first']);
    busy.resolve();
    await expect.poll(() => heard.length).toBeGreaterThan(1);
  });

  test('pass a listener by once it has stopped', async () => {
    const { wakeups, hear, stop } = await open(await newStore());
    const heard = hear('lane');
    wakeups.send({ lane: 'lane', subject: 'before' });
    await expect.poll(() => heard).toEqual(['before']);
    stop.abort();
    await sleep(200);
    wakeups.send({ lane: 'lane', subject: 'after' });
    await wakeups.close();
    expect(heard).toEqual(['before']);
  });
});

describeWithPostgres('wake-ups between processes', () => {
  test('outlive their sender, and each reaches one listener', async () => {
    const url = await newPostgres();
    const [sender, ...listeners] = await Promise.all([open(url), open(url), open(url)]);
    sender.wakeups.send({ lane: 'lane', subject: 'now' });
    sender.wakeups.send({ lane: 'lane', subject: 'timer', atMs: Date.now() + 500 });
    await sender.wakeups.close();
    const heard = listeners.map(({ hear }) => hear('lane'));
    await expect.poll(() => heard.flat().toSorted()).toEqual(['now', 'timer']);
  });
});
