import { generateKeyPairSync } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { verifyCheckpoint } from '../../src/index.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore } from '../support/stores.ts';
import { ANA, BOB, openDesk, openSql } from './support.ts';

const RECORD = 'session = ? AND seq = ?';

async function flipByte(sql, id, column) {
  const [row] = await sql(`SELECT ${column} FROM longrein_records WHERE ${RECORD}`, id, 2);
  row[column][row[column].length >> 1] ^= 1;
  await sql(`UPDATE longrein_records SET ${column} = ? WHERE ${RECORD}`, row[column], id, 2);
}

async function exchange(sql, a, b) {
  for (const [from, to] of [
    [a, ['aside', 0]],
    [b, a],
    [['aside', 0], b],
  ])
    await sql(`UPDATE longrein_records SET session = ?, seq = ? WHERE ${RECORD}`, ...to, ...from);
}

const moveHeadBack = (sql, id) =>
  sql(
    `UPDATE longrein_sessions SET seq = 2, head = (SELECT mac FROM longrein_records WHERE ${RECORD}) WHERE id = ?`,
    id,
    2,
    id,
  );

const dropTail = (sql, id) => sql('DELETE FROM longrein_records WHERE session = ? AND seq > 2', id);

async function cutTail(sql, id) {
  await dropTail(sql, id);
  await moveHeadBack(sql, id);
}

async function removeSession(sql, id) {
  for (const table of await sql.database.tablesWith('session')) await sql(`DELETE FROM ${table} WHERE session = ?`, id);
  await sql('DELETE FROM longrein_sessions WHERE id = ?', id);
}

// Each with the first bad record.
const DAMAGE = {
  'a changed byte of a payload': [2, (sql, id) => flipByte(sql, id, 'payload')],
  'a changed byte of a MAC': [2, (sql, id) => flipByte(sql, id, 'mac')],
  'a time changed by a microsecond': [
    2,
    (sql, id) => sql(`UPDATE longrein_records SET at = at + 0.001 WHERE ${RECORD}`, id, 2),
  ],
  'a blanked record': [
    2,
    (sql, id) => sql(`UPDATE longrein_records SET digest = sha256(payload), payload = NULL WHERE ${RECORD}`, id, 2),
  ],
  'a removed record': [2, (sql, id) => sql(`DELETE FROM longrein_records WHERE ${RECORD}`, id, 2)],
  'reordered records': [2, (sql, id) => exchange(sql, [id, 2], [id, 3])],
  'a record swapped with another session': [2, (sql, id, other) => exchange(sql, [id, 2], [other, 2])],
  'a cut tail': [3, dropTail],
  'a head that was moved back': [3, moveHeadBack],
  'a cut tail with the head made to fit': [3, cutTail],
  'a removed session': [1, removeSession],
  'a session given to another user': [
    undefined,
    (sql, id, other) =>
      sql(
        'UPDATE longrein_sessions SET owner = (SELECT owner FROM longrein_sessions WHERE id = ?) WHERE id = ?',
        other,
        id,
      ),
  ],
};

onEachStore('verifying', (newStore) => {
  /** Written and closed by one process, and opened by another. */
  async function written() {
    const store = await newStore();
    const { harness: writer } = await openDesk(store);
    for (const user of [ANA, ANA, BOB, BOB]) await writer.execute({ input: 'Hi', user, session: 's' });
    await writer.close();
    const { harness } = await openDesk(store);
    const [[{ id }], [{ id: other }]] = [
      await harness.sessions.list({ user: ANA }),
      await harness.sessions.list({ user: BOB }),
    ];
    return { store, harness, id, other, sql: await openSql(store) };
  }

  test.each(Object.keys(DAMAGE))('%s is found and named', async (name) => {
    const { harness, id, other, sql } = await written();
    expect(await harness.audit.verify()).toMatchObject({ ok: true, sessions: 2, uncovered: 0, problems: [] });
    const [seq, damage] = DAMAGE[name];
    await damage(sql, id, other);
    const { ok, problems } = await harness.audit.verify();
    expect(ok).toBe(false);
    expect(problems.filter(({ session }) => session === id).map((problem) => problem.seq)).toEqual([seq]);
  });

  test('a cut tail stays found when the session has grown past it, and after a new checkpoint', async () => {
    const { harness, id, sql } = await written();
    await cutTail(sql, id);
    for (let turn = 0; turn < 3; turn++) await harness.execute({ input: 'Again', user: ANA, session: 's' });
    await harness.audit.checkpoint();
    expect((await harness.audit.verify()).problems).toMatchObject([
      { session: id, message: expect.stringMatching(/not the one in the checkpoint/) },
    ]);
  });

  test('a changed or removed checkpoint is found', async () => {
    const { harness, id, sql } = await written();
    await harness.audit.checkpoint();
    await sql("UPDATE longrein_checkpoints SET body = replace(body, ?, 'x') WHERE number = 1", id);
    expect((await harness.audit.verify()).problems).toEqual([
      { checkpoint: 1, message: 'Checkpoint 1 was changed or moved.' },
    ]);
    await sql('DELETE FROM longrein_checkpoints WHERE number = 1');
    expect((await harness.audit.verify()).problems).toEqual([{ checkpoint: 1, message: 'Checkpoint 1 is missing.' }]);
  });

  test('a checkpoint kept elsewhere shows a rollback, and is checked by the public key alone', async () => {
    const { harness, id, sql } = await written();
    const kept = JSON.parse(JSON.stringify(await harness.audit.checkpoint()));
    await harness.execute({ input: 'Later', user: BOB });
    expect((await harness.audit.verify({ checkpoints: [kept] })).ok).toBe(true);
    await removeSession(sql, id);
    await sql('DELETE FROM longrein_checkpoints');
    expect(await harness.audit.verify()).toMatchObject({ ok: true, uncovered: expect.toSatisfy((count) => count > 0) });
    expect((await harness.audit.verify({ checkpoints: [kept] })).problems).toMatchObject([
      { message: expect.stringMatching(/rolled back/) },
    ]);

    const publicKey = await harness.audit.publicKey();
    expect(verifyCheckpoint(kept, publicKey)).toBe(true);
    for (const field of Object.keys(kept)) expect(verifyCheckpoint({ ...kept, [field]: '9' }, publicKey)).toBe(false);
    expect(verifyCheckpoint(kept, generateKeyPairSync('ed25519').publicKey)).toBe(false);
  });

  test('a checkpoint covers what a process wrote and never signed', async () => {
    const { store, harness, sql } = await written();
    const { harness: other } = await openDesk(store);
    await other.execute({ input: 'Hi', user: ANA, session: 'unsigned' });
    expect((await harness.audit.verify()).uncovered).toBeGreaterThan(0);
    await harness.audit.checkpoint();
    const [{ id }] = await harness.sessions.list({ user: ANA });
    await removeSession(sql, id);
    expect((await harness.audit.verify()).problems).toMatchObject([{ session: id }]);
  });

  test('runs and deletions beside it raise no false alarm', async () => {
    const { store, harness } = await written();
    const { harness: other } = await openDesk(store);
    let isBusy = true;
    const busy = (async () => {
      for (let turn = 0; turn < 8; turn++) {
        await other.execute({ input: 'Hi', user: ANA, session: 's' });
        if (turn % 2) await other.sessions.delete('s', { user: ANA });
      }
    })().finally(() => (isBusy = false));
    while (isBusy) expect((await harness.audit.verify()).problems).toEqual([]);
    await busy;
  });
});

test('a process that stays open signs what it wrote ten seconds later', async () => {
  const store = await newSqlite();
  const [{ harness }, { harness: other }] = [await openDesk(store), await openDesk(store)];
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  await harness.execute({ input: 'Hi', user: ANA });
  expect((await other.audit.verify()).uncovered).toBeGreaterThan(0);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await other.audit.verify()).toMatchObject({ ok: true, uncovered: 0 });
});

describeWithPostgres('a server that rounds floats', () => {
  test('keeps the microseconds that the chain covers', async () => {
    const { harness } = await openDesk(`${await newPostgres()}?options=-c%20extra_float_digits%3D0`);
    for (let turn = 0; turn < 3; turn++) await harness.execute({ input: 'Hi', user: ANA });
    expect(await harness.audit.verify()).toMatchObject({ ok: true, sessions: 3 });
  });
});

onEachStore('a store of several pages', (newStore) => {
  test('shows a journal that is gone, wherever in the order of ids it was', async () => {
    const store = await newStore();
    const { harness } = await openDesk(store);
    await Promise.all(Array.from({ length: 410 }, () => harness.execute({ input: 'Hi', user: ANA })));
    expect(await harness.audit.verify()).toMatchObject({ ok: true, sessions: 410, uncovered: 0 });
    expect((await harness.audit.checkpoint()).heads).toEqual([]);
    const run = await openSql(store);
    const ids = (await run('SELECT id FROM longrein_sessions ORDER BY id')).map(({ id }) => id);
    const gone = [0, 200, 201, 409].map((at) => ids[at]);
    for (const id of gone) {
      await run('DELETE FROM longrein_sessions WHERE id = ?', id);
      for (const table of ['records', 'runs']) await run(`DELETE FROM longrein_${table} WHERE session = ?`, id);
    }
    expect((await harness.audit.verify()).problems.map(({ session }) => session)).toEqual(gone);
  });
});
