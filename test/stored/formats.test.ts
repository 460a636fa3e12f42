// Every format's store still opens, verifies and goes on. `npm run make-stored` keeps today's.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { systemClock } from '../../src/base/clock.ts';
import { FORMAT } from '../../src/kernel/stores/migrations.ts';
import { move, restore, openTestHarness, OPERATOR } from '../support/harness.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore } from '../support/stores.ts';
import { ANN, INVOICE, shop } from './shop.ts';

// Today's format gets its kept store when it is released.
const formats = Array.from({ length: FORMAT }, (_, index) => index + 1).filter(
  (format) => format < FORMAT || existsSync(join(import.meta.dirname, `format-${format}.json`)),
);

describe.each(formats)('the kept store of format %i', (format) => {
  const kept = (ending: string) => join(import.meta.dirname, `format-${format}.${ending}`);
  // Two hours after it was made: the workflow's sleep is over, and the approval has not expired.
  const aheadMs = Date.parse(JSON.parse(readFileSync(kept('json'), 'utf8')).madeAt) + 7_200_000 - Date.now();
  const clock = { ...systemClock, nowMs: () => systemClock.nowMs() + aheadMs };
  const deployed = (store: string) =>
    deploy(
      shop(() => {}, { store }),
      { clock },
    );

  async function unpack() {
    const store = await newSqlite();
    writeFileSync(store, gunzipSync(readFileSync(kept('db.gz'))));
    return store;
  }

  async function expectToGoOn(store: string, reviews: number) {
    const written: string[] = [];
    const { harness } = await openTestHarness(
      shop((what) => written.push(what), { store }),
      clock,
    );
    expect(await harness.audit.verify()).toMatchObject({ ok: true, problems: [] });
    const runs = Object.fromEntries((await harness.runs.list()).map((run) => [run.session, run]));
    expect(runs.finished).toMatchObject({ status: 'completed', text: 'Finished.' });
    expect((await harness.as(ANN).artifacts.get(runs.finished.artifacts[0].id)).text()).toBe(INVOICE);
    expect(await harness.memory.search('delivery', { user: ANN })).toMatchObject([
      { text: 'Prefers delivery on Fridays.' },
    ]);

    const held = await harness.waits.list({ kind: 'review' });
    expect(held).toHaveLength(reviews);
    for (const { id } of held) await harness.decide(id, { action: 'approve', ...OPERATOR });

    const [approval] = await harness.waits.list({ kind: 'approval' });
    expect(await harness.decide(approval.id, { action: 'approve', ...OPERATOR })).toMatchObject({
      status: 'completed',
    });
    expect(await harness.resume(runs.asleep.id)).toMatchObject({ status: 'completed', output: 'Shipped.' });
    const { waits } = await harness.resume(runs.interrupted.id);
    expect(waits).toMatchObject([{ kind: 'unknown-outcome', tool: 'charge' }]);
    // The receiver has seen this key, so it stays.
    if (format === 1) expect(waits[0].idempotencyKey).toBe(`${runs.interrupted.id}-call_1`);
    const settled = await harness.decide(waits[0].id, { action: 'resolve', result: 'charged', ...OPERATOR });
    expect(settled.status).toBe('completed');

    expect(written.toSorted()).toEqual(['refund', 'ship']);
    const entries = (await harness.effects.list()).map(({ tool, outcome }) => `${tool} ${outcome}`);
    expect(entries).toEqual(expect.arrayContaining(['charge succeeded', 'refund succeeded', 'ship succeeded']));
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
  }

  test('opens, verifies and goes on', async () => expectToGoOn(await unpack(), 0));

  describeWithPostgres('moved to PostgreSQL', () => {
    test('verifies and goes on', async () => {
      const url = await newPostgres();
      expect(await move(await deployed(await unpack()), url)).toMatchObject({ problems: [] });
      await expectToGoOn(url, 0);
    });
  });

  onEachStore('restored from its backup', (newStore) => {
    test('verifies, and goes on after a review', async () => {
      const store = await newStore();
      const report = await restore(await deployed(store), { from: kept('backup'), withoutErasures: true });
      expect(report).toMatchObject({ held: 3, problems: [] });
      await expectToGoOn(store, 3);
    });
  });
});
