import { expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { ExportMarks } from '../../src/kernel/stores/export-marks.ts';
import { onEachStore } from '../support/stores.ts';
import { openDesk, openSql } from './support.ts';

const DAY_MS = 86_400_000;

/** Three sessions of yesterday, which have been checked, and one of today. */
async function openTwoDays(store) {
  let backMs = 2 * DAY_MS;
  const clock = { ...systemClock, nowMs: () => systemClock.nowMs() - backMs };
  const { harness } = await openDesk(store, { clock });
  for (const session of ['a', 'b', 'c']) await harness.execute({ input: 'Hello.', session });
  await harness.audit.checkpoint();
  backMs = DAY_MS;
  expect(await harness.audit.verify()).toMatchObject({ ok: true, sessions: 3 });
  const kept = await harness.audit.checkpoint();
  backMs = 0;
  await harness.execute({ input: 'Hello.', session: 'd' });
  const sql = await openSql(store);
  const ids = (await sql('SELECT id FROM longrein_sessions ORDER BY updated_at')).map(({ id }) => id);
  const change = (id) => sql('UPDATE longrein_records SET at = at + 1 WHERE session = ? AND seq = 1', id);
  return { harness, sql, ids, change, kept, clock };
}

onEachStore('a check that goes on from the last', (newStore) => {
  test('reads what is new, and only `full` reads the rest; its finding then stays', async () => {
    const { harness, ids, change, kept } = await openTwoDays(await newStore());
    await change(ids[0]);
    const found = await harness.audit.verify({ checkpoints: [kept] });
    expect(found).toMatchObject({ ok: true, sessions: 1, uncovered: 0, since: expect.any(String) });
    for (const options of [{ full: true }, {}])
      expect(await harness.audit.verify(options)).toMatchObject({ sessions: 4, problems: [{ session: ids[0] }] });
  });

  test('finds a new session that was changed and dated back, or removed', async () => {
    const { harness, sql, ids, change } = await openTwoDays(await newStore());
    await change(ids[3]);
    await sql('UPDATE longrein_sessions SET updated_at = 1 WHERE id = ?', ids[3]);
    expect((await harness.audit.verify()).problems).toMatchObject([{ session: ids[3], seq: 1 }]);
    await sql('DELETE FROM longrein_sessions WHERE id = ?', ids[3]);
    expect((await harness.audit.verify()).problems[0].message).toContain('so is the whole session');
  });

  test('finds that the checkpoint it had verified is gone, and trusts no position that was changed', async () => {
    const { harness, sql } = await openTwoDays(await newStore());
    await harness.audit.checkpoint();
    await sql('DELETE FROM longrein_checkpoints');
    expect((await harness.audit.verify()).problems[0].message).toContain('was verified, and is no longer');
    await sql("UPDATE longrein_settings SET value = ? WHERE name LIKE 'position/%'", Buffer.alloc(60));
    expect(await harness.audit.verify()).toMatchObject({ sessions: 4 });
  });

  test('its parts cover each journal once', async () => {
    const { harness, ids, change } = await openTwoDays(await newStore());
    await change(ids[1]);
    const parts = await Promise.all([1, 2, 3].map((n) => harness.audit.verify({ part: `${n}/3` })));
    expect(parts.reduce((sum, { sessions }) => sum + sessions, 0)).toBe(4);
    expect(parts.flatMap(({ problems }) => problems)).toMatchObject([{ session: ids[1] }]);
    await expect(harness.audit.verify({ part: '4/3' })).rejects.toThrow("such as '2/4'");
  });

  test('a sweep comes back for what is unread, and leaves behind what has been read', async () => {
    const { sql, ids, clock } = await openTwoDays(await newStore());
    const marks = new ExportMarks(sql.database, 'reader');
    const sweep = async () => (await Array.fromAsync(marks.behind(Infinity, clock.nowMs()))).flat().map(({ id }) => id);
    for (const _ of [1, 2]) expect((await sweep()).toSorted()).toEqual(ids.toSorted());
    await marks.advance(await marks.unreadOf(ids.slice(0, 3)));
    expect(await sweep()).toEqual([ids[3]]);
    await marks.drop();
    expect(await sweep()).toEqual([ids[3]]);
  });
});
