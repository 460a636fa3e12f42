// Faults that users of other harnesses have reported, and that no test of one feature covers.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { seededRandom } from '../support/clock.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { onEachStore, tempFolder } from '../support/stores.ts';

async function bytesAfter(steps: number) {
  const random = seededRandom(1);
  const kilobyte = () => String.fromCodePoint(...Array.from({ length: 1024 }, () => 97 + Math.floor(random() * 26)));
  const store = join(tempFolder(), 'store.db');
  const limits = { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity };
  let taken = 0;
  const script = () => ((model.requests.length = 0), taken++ < steps ? calling('look') : 'Done.');
  const { harness, model } = await openAgent(script, { store, limits, tools: [testTool('look', 'read', kilobyte)] });
  expect((await harness.execute({ input: 'Go' })).steps).toBe(steps + 1);
  await harness.close();
  return statSync(store).size;
}

test('twice the steps take about twice the storage', { timeout: 180_000 }, async () => {
  const ratio = (await bytesAfter(2000)) / (await bytesAfter(1000));
  expect(ratio).toBeGreaterThan(1.5);
  expect(ratio).toBeLessThan(2.6);
});

test('a model that repeats one call is stopped early, whatever it says in between', async () => {
  const script = ({ messages }) => ({ text: `Thought ${messages.length}.`, ...calling(['read', { id: 'a' }]) });
  const { harness } = await openAgent(script, { tools: [testTool('read', 'read')] });
  expect(await harness.execute({ input: 'Go' })).toMatchObject({ status: 'stopped', steps: 3 });
});

onEachStore('a sweep for orphans', (newStore) => {
  test('in the instant in which runs are created makes none run twice', async () => {
    const [store, pay] = [await newStore(), testTool('pay', 'write')];
    const open = () => openAgent(byStep(calling('pay'), 'Paid.'), { store, tools: [pay] });
    const [sender, sweeper] = [await open(), await open()];
    for (let round = 0; round < 30; round++) {
      const sweeps = [sender, sweeper].map(({ harness }) => harness.work({ until: 'idle' }));
      const [run] = await Promise.all([sender.harness.execute({ input: 'Pay' }), ...sweeps]);
      expect(run.status).toBe('completed');
    }
    expect(pay.execute).toHaveBeenCalledTimes(30);
    expect(sender.model.requests.length + sweeper.model.requests.length).toBe(60);
  });
});
