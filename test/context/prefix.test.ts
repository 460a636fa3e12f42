import { expect, test } from 'vitest';
import { openTestHarness } from '../support/harness.ts';
import { dataPath, describeWithData, readJsonLines } from '../support/needs.ts';
import { newSqlite, tempFolder } from '../support/stores.ts';
import { replayMixed } from './prefix.ts';

describeWithData('tau', 'recorded conversations with cards, artifacts, memory and skills, on two workers', () => {
  test('each request extends the one before, except after a compaction', { timeout: 300_000 }, async () => {
    const store = await newSqlite();
    // The benchmark replays them all.
    const conversations = readJsonLines('tau/conversations.jsonl.gz').filter((_, at) => at % 10 === 0);
    const open = async (config) => (await openTestHarness({ ...config, store })).harness;
    const found = await replayMixed(open, conversations, { tau: dataPath('tau'), scratch: tempFolder() });

    expect(found.broken).toEqual([]);
    expect(found.extending).toBeGreaterThan(10 * found.compacted);
    expect(Math.min(...Object.values(found.used))).toBeGreaterThan(5);
  });
});
