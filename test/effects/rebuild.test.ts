import { ToolError } from 'longrein';
import { expect, test, vi } from 'vitest';
import { replayLedger } from '../../src/kernel/runtime/ledger/rebuild.ts';
import { Runtime } from '../../src/kernel/runtime/runtime.ts';
import { rebuildEffects } from '../../src/kernel/stores/ledger.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { onEachStore } from '../support/stores.ts';
import { BOB, keysOf, openShop, refund, refundTool } from './support.ts';

onEachStore('a ledger that is worked out from the journals', (newStore) => {
  test.each(['slice', 'toReversed'])('has the same entries and keys, in any order (%s)', async (order) => {
    const operate = vi.spyOn(Runtime.prototype, 'operate');
    const tool = refundTool({ once: ['order'] });
    tool.execute.mockRejectedValueOnce(new ToolError('No funds.'));
    const { harness, chat } = await openShop([tool], { store: await newStore() });
    await chat('first', [[refund()]]);
    await Promise.all(['a', 'b', 'c'].map((session) => chat(session, [[refund(), refund({ order: '18' })]])));
    const { services } = operate.mock.contexts.at(-1);
    operate.mockRestore();
    const { store } = services.journal;
    const read = () =>
      Promise.all([
        harness.effects.list(),
        store.database.query(sql`SELECT id, effect, generation, free_at FROM longrein_effect_keys ORDER BY id`),
      ]);
    const before = await read();

    await store.database.transaction([sql`DELETE FROM longrein_effects`, sql`DELETE FROM longrein_effect_keys`]);
    for (const row of (await store.scanSessions('', 100))[order]())
      await rebuildEffects(store.database, row.id, ...(await replayLedger(services, row)));
    expect(await read()).toEqual(before);
    await chat('last', [[refund()]], BOB);
    expect(keysOf(tool)).toHaveLength(3);
  });
});
