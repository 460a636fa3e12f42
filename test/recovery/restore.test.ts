import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { systemClock } from '../../src/base/clock.ts';
import { readTables } from '../../src/kernel/stores/backup/tables.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { Sql, sql } from '../../src/kernel/stores/sql.ts';
import { ANN, BOB, shop } from '../stored/shop.ts';
import { project } from '../support/cli.ts';
import { move, restore, openTestHarness, OPERATOR } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, tempFolder } from '../support/stores.ts';
import { team } from './team.ts';

const APPROVE = { action: 'approve', ...OPERATOR };
const later = (ms: number) => ({ ...systemClock, nowMs: () => systemClock.nowMs() + ms });

/** A shop with a place for backups and for its list of erasures. */
function site(more = {}) {
  const folder = tempFolder();
  const written: string[] = [];
  const config = (store: string, changes = {}) =>
    shop((what) => written.push(what), { store, erasures: join(folder, 'erasures'), log() {}, ...more, ...changes });
  const file = join(folder, 'one.backup');
  return {
    folder,
    file,
    written,
    config,
    open: async (store: string, changes = {}, clock = systemClock) =>
      (await openTestHarness(config(store, changes), clock)).harness,
    restoreTo: async (store: string, { clock = systemClock, changes = {}, ...options } = {}) =>
      restore(await deploy(config(store, changes), { clock }), { from: file, ...options }),
  };
}

async function query(store: string, ...statements: Sql[]) {
  const database = await openDatabase(store, systemClock);
  return (await database.transaction(statements).finally(() => database.close())).at(-1);
}

async function contents(store: string) {
  const rows: string[] = [];
  for await (const { table, rows: some } of readTables(store))
    for (const row of some)
      rows.push(`${table} ${row.map((it) => (it instanceof Uint8Array ? Buffer.from(it).toString('hex') : it))}`);
  return rows.toSorted();
}

onEachStore('a restore', (newStore) => {
  test('gives a store that verifies, from a backup taken while runs commit', async () => {
    const { open, file, restoreTo } = site();
    const harness = await open(await newStore());
    let [isBusy, done] = [true, 0];
    const load = Array.from({ length: 8 }, async (_, n) => {
      while (isBusy) await harness.execute({ input: 'charge', user: ANN, session: `s${n}` }).then(() => done++);
    });
    await expect.poll(() => done, { timeout: 20_000 }).toBeGreaterThan(40);
    const before = done;
    await harness.store.backup(file).finally(() => (isBusy = false));
    await Promise.all(load);

    const target = await newStore();
    expect((await restoreTo(target)).problems).toEqual([]);
    const restored = await open(target);
    expect(await restored.audit.verify()).toMatchObject({ ok: true });
    expect((await restored.runs.list({ status: 'completed', limit: 1000 })).length).toBeGreaterThanOrEqual(before);
    expect(readFileSync(file).includes('longrein_records')).toBe(false);
    expect(statSync(file).mode & 0o077).toBe(0);
  });

  test('gives no reply the id of another that was sent after the backup', async () => {
    const sent = [];
    const { open, file, restoreTo } = site({ hooks: { onReply: ({ id, text }) => sent.push({ id, text }) } });
    const harness = await open(await newStore());
    const { waits } = await harness.execute({ input: 'refund', user: ANN });
    await harness.store.backup(file);
    await harness.decide(waits[0].id, APPROVE);
    await harness.work({ until: 'idle' });

    const target = await newStore();
    await restoreTo(target);
    const restored = await open(target);
    await restored.decide(waits[0].id, APPROVE);
    await restored.decide((await restored.waits.list({ kind: 'review' }))[0].id, APPROVE);
    await restored.work({ until: 'idle' });

    const textsOf = (id) => new Set(sent.filter((each) => each.id === id).map(({ text }) => text));
    expect(sent.at(-1).text).toBe('Finished.');
    expect(sent.filter(({ id }) => textsOf(id).size > 1)).toEqual([]);
  });

  test('repeats no write of a run that went on after the backup', async () => {
    const { open, file, restoreTo, written } = site();
    const store = await newStore();
    const harness = await open(store);
    const waiting = await harness.execute({ input: 'refund', user: ANN });
    const decided = await harness.execute({ input: 'refund', user: BOB });
    await harness.decide(decided.waits[0].id, { ...APPROVE, drive: false });
    await harness.execute({ input: 'mail', user: ANN });
    await harness.submit({ input: 'charge', user: ANN, session: 'queue' });
    await harness.submit({ input: 'charge', user: ANN, session: 'queue' });
    await harness.submit({ input: 'charge', user: ANN, delay: '1h' });
    const asleep = await harness.execute({ workflow: 'order', input: {}, user: ANN });
    const undone = await harness.execute({ workflow: 'order', input: {}, user: BOB });
    await harness.store.backup(file);
    written.length = 0;

    const [target, clock] = [await newStore(), later(7_200_000)];
    expect(await restoreTo(target, { clock })).toMatchObject({ held: 6 });
    const restored = await open(target, {}, clock);
    for (const { id } of await restored.waits.list({ kind: 'approval' })) await restored.decide(id, APPROVE);
    await restored.work({ until: 'idle' });
    expect((await restored.cancel(undone.id)).status).toBe('cancelled');
    expect(written).toEqual([]);

    const reviews = await restored.waits.list({ kind: 'review' });
    expect(reviews).toHaveLength(6);
    expect(reviews[0].message).toContain('its writes may have happened');
    for (const { id, runId } of reviews) {
      const goesOn = runId === waiting.id || runId === asleep.id;
      const run = await restored.decide(id, goesOn ? APPROVE : { action: 'deny', ...OPERATOR });
      expect(run.status).toBe(goesOn ? 'completed' : 'cancelled');
    }
    await restored.work({ until: 'idle' });
    expect(await restored.waits.list()).toMatchObject([{ kind: 'review', session: 'queue' }]);
    expect(written.toSorted()).toEqual(['refund', 'ship']);
    expect((await restored.execute({ input: 'charge', user: BOB })).status).toBe('completed');
  });

  test.each([
    ['parent', 'approve', 'completed', 1],
    ['child', 'approve', 'completed', 1],
    ['parent', 'deny', 'cancelled', 0],
  ])('holds a parent and its child each, with the %s first to get "%s"', async (first, action, status, writes) => {
    const { config, refund } = team();
    const { open, file, restoreTo } = site(config);
    const harness = await open(await newStore());
    const parent = await harness.execute({ agent: 'front', input: 'Hi', user: ANN });
    await harness.store.backup(file);
    const target = await newStore();
    expect(await restoreTo(target)).toMatchObject({ held: 2 });
    const restored = await open(target);
    await restored.decide(parent.waits[0].id, APPROVE);
    await restored.work({ until: 'idle' });
    expect(refund).not.toHaveBeenCalled();

    const isFirst = ({ runId }) => (runId === parent.id) === (first === 'parent');
    await restored.decide((await restored.waits.list({ kind: 'review' })).find(isFirst).id, { action, ...OPERATOR });
    await restored.work({ until: 'idle' });
    expect(refund).toHaveBeenCalledTimes(Number(first === 'child'));
    for (const { id } of await restored.waits.list({ kind: 'review' })) await restored.decide(id, APPROVE);
    await restored.work({ until: 'idle' });
    expect(await restored.runs.list()).toMatchObject([{ status }, { status }]);
    expect(refund).toHaveBeenCalledTimes(writes);
    expect((await restored.audit.verify()).problems).toEqual([]);
  });

  test('holds a stopped run that is resumed, and fires no schedule for the time since the backup', async () => {
    const schedules = { nightly: { cron: '0 3 * * *', timezone: 'UTC', task: { agent: 'clerk', input: 'charge' } } };
    const { open, file, restoreTo, written } = site({ schedules });
    const harness = await open(await newStore());
    await harness.work({ until: 'idle' });
    const stopped = await harness.execute({ input: 'invoice', limits: { steps: 1 } });
    expect(stopped.status).toBe('stopped');
    await harness.store.backup(file);

    const [target, clock] = [await newStore(), later(2 * 86_400_000)];
    await restoreTo(target, { clock });
    const restored = await open(target, {}, clock);
    await restored.work({ until: 'idle' });
    expect(written).toEqual([]);
    expect((await restored.resume(stopped.id, { limits: { steps: 5 } })).waits).toMatchObject([{ kind: 'review' }]);
  });

  test('erases and deletes again what was erased and deleted after the backup, and nothing from before', async () => {
    const { open, folder, file, restoreTo } = site();
    const harness = await open(await newStore());
    const say = (user, session: string, input = 'invoice') => harness.execute({ input, user, session });
    await harness.store.backup(join(folder, 'older.backup'));
    await say(BOB, 'reused');
    await harness.sessions.delete('reused', { user: BOB });
    await harness.erase(BOB);
    await Promise.all([say(ANN, 'hers'), say(ANN, 'waits', 'refund'), say(BOB, 'reused'), say(BOB, 'open', 'refund')]);
    await harness.submit({ input: 'charge', user: BOB, session: 'queued' });
    const gone = await say(BOB, 'gone');
    await harness.memory.add(['kept', 'forgotten'].map((id) => ({ user: BOB, id, text: id })));
    await harness.store.backup(file);
    await harness.store.backup(join(folder, 'newer.backup'));
    await harness.memory.forget('forgotten', { user: BOB });
    await harness.erase(ANN);
    for (const session of ['gone', 'open', 'queued']) await harness.sessions.delete(session, { user: BOB });

    const target = await newStore();
    expect(await restoreTo(target)).toMatchObject({ erased: { users: 1, sessions: 3 }, held: 0, problems: [] });
    const restored = await open(target);
    expect(await restored.sessions.list()).toMatchObject([{ session: 'reused' }]);
    expect(await restored.runs.list()).toMatchObject([{ session: 'reused' }]);
    expect(await restored.memory.list({ user: BOB })).toMatchObject([{ id: 'kept' }]);
    await expect(restored.as(BOB).artifacts.get(gone.artifacts[0].id)).rejects.toThrow('no artifact');
    expect(await restored.audit.verify()).toMatchObject({ ok: true });

    await restored.erase(BOB);
    const again = await restoreTo(await newStore(), { from: join(folder, 'newer.backup') });
    expect(again.erased.users).toBe(2);
  });

  test('never touches a store that holds data', async () => {
    const { open, file, restoreTo } = site();
    const store = await newStore();
    const harness = await open(store);
    await harness.store.backup(file);
    await harness.execute({ input: 'charge' });
    await expect(harness.store.backup(file)).rejects.toMatchObject({ code: 'backup_exists' });
    await harness.close();
    const before = await contents(store);
    await expect(restoreTo(store)).rejects.toMatchObject({ code: 'store_not_empty' });
    expect(await contents(store)).toEqual(before);
  });

  test('keeps nodes out until it has finished, and starts over after a failure', async () => {
    const { open, file, restoreTo } = site();
    const harness = await open(await newStore());
    await harness.submit({ input: 'charge' });
    await harness.store.backup(file);
    const target = await newStore();
    const kafka = { brokers: `127.0.0.1:${await freePort()}`, sealedTopic: 'sealed' };
    await expect(restoreTo(target, { changes: { kafka } })).rejects.toMatchObject({ code: 'kafka_unavailable' });
    await expect(open(target)).rejects.toMatchObject({ code: 'store_closed' });
    expect(await restoreTo(target)).toMatchObject({ held: 1 });
    await open(target);
  });

  test('covers a table that it has never heard of, and refuses to drop one', async () => {
    const { open, file, restoreTo } = site();
    const [store, target] = [await newStore(), await newStore()];
    const create = new Sql('CREATE TABLE longrein_novel (name text, score double precision)');
    const rows = sql`INSERT INTO longrein_novel VALUES (${['a"\'?é', Infinity]}), (${[null, 0.1 + 0.2]})`;
    const harness = await open(store);
    await query(store, create, rows, sql`CREATE TABLE longrein_novel_index AS SELECT 1 AS n`);
    await harness.store.backup(file);
    await expect(restoreTo(target)).rejects.toMatchObject({ code: 'unknown_table' });
    await query(target, create);
    await restoreTo(target);
    expect(await query(target, sql`SELECT * FROM longrein_novel ORDER BY score`)).toEqual([
      { name: null, score: 0.1 + 0.2 },
      { name: 'a"\'?é', score: Infinity },
    ]);
  });
});

describe('a backup', () => {
  test('that was cut or changed anywhere is refused, and leaves the target empty and closed', async () => {
    const { open, file, restoreTo } = site();
    const harness = await open(await newSqlite());
    await harness.execute({ input: 'invoice' });
    await harness.store.backup(file);
    const whole = readFileSync(file);
    const ends: number[] = [];
    for (let at = whole.indexOf('\n') + 1; at < whole.length; at += 4 + whole.readUInt32BE(at)) ends.push(at);
    const flipped = (at: number) => Buffer.from(whole.with(at, whole[at] ^ 1));
    const spoiled = [
      ...[0, 5, ...ends, whole.length - 1].map((length) => whole.subarray(0, length)),
      ...[3, 32, 44, 200, ...ends.flatMap((at) => [at, at + 3, at + 20])].map(flipped),
      ...ends.slice(1, -1).map((at, n) => Buffer.concat([whole.subarray(0, at), whole.subarray(ends[n + 2])])),
      Buffer.concat([whole, Buffer.of(0)]),
    ];
    const target = await newSqlite();
    for (const bytes of spoiled) {
      writeFileSync(file, bytes);
      await expect(restoreTo(target)).rejects.toMatchObject({
        code: expect.stringMatching(/backup_corrupt|wrong_key/),
      });
    }
    expect(await contents(target)).toEqual([expect.stringContaining('copy-unfinished')]);

    writeFileSync(file, whole);
    const changes = { key: randomBytes(32).toString('base64') };
    await expect(restoreTo(target, { changes })).rejects.toMatchObject({ code: 'wrong_key' });
    await restoreTo(target);
  });

  test('is not restored without its list of erasures, unless that is said; nor is anybody erased behind its back', async () => {
    const { open, folder, file, restoreTo } = site();
    const harness = await open(await newSqlite());
    await harness.execute({ input: 'invoice', user: ANN, session: 'one' });
    await harness.store.backup(file);
    rmSync(join(folder, 'erasures'), { recursive: true });
    await expect(harness.erase(ANN)).rejects.toMatchObject({ code: 'erasures_missing' });
    await expect(harness.sessions.delete('one', { user: ANN })).rejects.toMatchObject({ code: 'erasures_missing' });

    const target = await newSqlite();
    await expect(restoreTo(target)).rejects.toMatchObject({ code: 'erasures_missing' });
    expect((await restoreTo(target, { withoutErasures: true })).erased).toBeUndefined();
    await (await open(target)).erase(ANN);
    await expect(harness.as(ANN).store.backup(join(folder, 'hers'))).rejects.toMatchObject({ code: 'forbidden' });
    await expect(harness.store.backup(join(folder, 'no/such'))).rejects.toMatchObject({ code: 'backup_unavailable' });
    expect(readdirSync(folder).toSorted()).toEqual(['erasures', 'one.backup']);
  });
});

describeWithPostgres('a move', () => {
  test('copies every row, and stops a process that still has the file open', async () => {
    const { open, config, written } = site();
    const [store, url] = [await newSqlite(), await newPostgres()];
    const harness = await open(store);
    await harness.execute({ input: 'invoice', user: ANN });
    const { waits } = await harness.execute({ input: 'refund', user: ANN });
    await move(await deploy(config(store)), url);

    const moved = await contents(url);
    expect((await contents(store)).filter((row) => !moved.includes(row))).toEqual([
      expect.stringContaining('moved-to'),
    ]);
    await expect(harness.decide(waits[0].id, APPROVE)).rejects.toThrow('moved to PostgreSQL');
    await expect(open(store)).rejects.toMatchObject({ code: 'store_closed' });
    await expect(move(await deploy(config(store)), await newPostgres())).rejects.toMatchObject({
      code: 'store_closed',
    });
    await expect(move(await deploy(config(store)), url)).rejects.toMatchObject({ code: 'store_not_empty' });
    await expect(open(store)).rejects.toMatchObject({ code: 'store_closed' });
    expect((await (await open(url)).decide(waits[0].id, APPROVE)).status).toBe('completed');
    expect(written).toEqual(['refund']);
  });

  test('that fails leaves the file in use', async () => {
    const { open, config } = site();
    const [store, used] = [await newSqlite(), await newPostgres()];
    const harness = await open(store);
    await open(used);
    await expect(move(await deploy(config(store)), used)).rejects.toMatchObject({ code: 'store_not_empty' });
    await query(store, sql`CREATE TABLE longrein_novel AS SELECT 1 AS n`);
    await expect(move(await deploy(config(store)), await newPostgres())).rejects.toMatchObject({
      code: 'unknown_table',
    });
    expect((await harness.execute({ input: 'charge' })).status).toBe('completed');
    await open(store);
  });

  test('and a backup and a restore work from the command line, with no setting', async () => {
    const { cli, folder } = project({ 'longrein.yaml': 'store: ${STORE:-data/store.db}\n' });
    const store = join(folder, 'data/store.db');
    expect((await cli(['store', 'backup', 'typo.backup'])).stderr).toContain('There is no store');
    await cli(['memory', 'add', 'Likes tea.', '--user', 'ann']);
    expect(await cli(['store', 'backup', 'one.backup'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Backed up/),
    });
    await cli(['erase', 'ann']);
    expect(await cli(['store', 'restore', 'one.backup'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('left untouched'),
    });
    rmSync(store);
    expect((await cli(['store', 'restore', 'one.backup'])).stdout).toContain('Erased again: 1 user(s)');

    const url = await newPostgres();
    expect((await cli(['store', 'move', url])).stdout).toContain(`set LONGREIN_KEY to the content of ${store}.key`);
    const env = { STORE: url, LONGREIN_KEY: readFileSync(`${store}.key`, 'utf8') };
    expect((await cli(['audit', 'verify'], { env })).code).toBe(0);
  });
});
