// Reading about runs takes no more of a long session's journal than it needs.
import { expect, onTestFinished, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { openAgent, testTool } from '../support/harness.ts';

const TURNS = 40;

async function openLongSession(config = {}) {
  const script = ({ messages }) =>
    messages.at(-1).role === 'user' ? { calls: [{ name: 'look', args: {} }] } : 'Done.';
  const { harness } = await openAgent(script, { tools: [testTool('look', 'read')], ...config });
  const runs = [];
  for (let turn = 0; turn < TURNS; turn++)
    runs.push(await harness.execute({ session: 's', input: `Turn ${turn}, on card 4111 1111 1111 1111` }));
  const length = (await harness.runs.events(runs.at(-1).id)).at(-1).seq;
  const spy = vi.spyOn(SqlStore.prototype, 'readRecords');
  onTestFinished(() => spy.mockRestore());
  return { harness, runs, length, recordsRead: () => spy.mock.settledResults.flatMap(({ value }) => value).length };
}

test("an early run's events take its own records, and the one before", async () => {
  const { harness, runs, length, recordsRead } = await openLongSession({ pii: false });
  const events = await harness.runs.events(runs[3].id);
  expect(events.at(-1)).toMatchObject({ type: 'run.ended', runId: runs[3].id });
  expect(recordsRead()).toBeLessThanOrEqual(length / TURNS + 1);
});

test('a page of masked runs loads their session once, and anew when it has moved on', async () => {
  const { harness, length, recordsRead } = await openLongSession();
  await harness.execute({ session: 's', input: 'Or card 5555 5555 5555 4444' });
  const page = await harness.runs.list({ session: 's' });
  expect(page.slice(0, 2).map(({ input }) => input)).toEqual(['Or card ***4444', 'Turn 39, on card ***1111']);
  expect(recordsRead()).toBeLessThan(3 * length);
});

test('tuning reads a session once, however many runs it has', async () => {
  const { harness, length, recordsRead } = await openLongSession();
  expect((await harness.tune()).runs).toBe(TURNS);
  expect(recordsRead()).toBe(length);
});
