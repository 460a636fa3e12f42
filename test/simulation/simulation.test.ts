import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { Session } from '../../src/kernel/runtime/session.ts';
import { simulate } from './history.ts';

// SEEDS=10000 runs more, and FIRST_SEED=n SEEDS=1 replays one that failed.
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 250);

const COVERAGE = [
  'a timer',
  'a compaction',
  'a masked value',
  'a fallback model',
  'an erasure',
  'a forced erasure',
  'a callback',
  'a needless callback',
  'a compensation in a failed run',
  'a compensation in a cancelled run',
  'a completed child',
  'a cancelled child',
  "a child's wait",
  ...['approval', 'review', 'escalation', 'unknown-outcome'].map((kind) => `a wait for ${kind}`),
];

// Simulated time races ahead of a module that is loaded on first use, so a few histories first load them all.
beforeAll(async () => {
  for (let seed = 1; seed <= 8; seed++) await simulate(seed).then(() => vi.dynamicImportSettled());
});

// A process that was killed leaves its housekeeping timers behind, and they would keep all of it in memory.
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  return () => vi.useRealTimers();
});

test(`${SEEDS} faulty histories repeat no write, lose nothing and stay well formed`, { timeout: 0 }, async () => {
  const covered = new Set();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const { violations, seen } = await simulate(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    vi.clearAllTimers();
    for (const what of seen) covered.add(what);
  }
  if (SEEDS >= 200) expect(COVERAGE.filter((what) => !covered.has(what))).toEqual([]);
});

test("a workflow's code is not told of a refusal that dies with its process", async () => {
  expect((await simulate(6979)).violations).toEqual([]);
});

test('a process that slept through an erasure starts no child for that user', async () => {
  expect((await simulate(500_098)).violations).toEqual([]);
});

async function firstRepeatedWrite(sabotage?) {
  for (let seed = 1; seed <= 2000; seed++) {
    const repeated = (await simulate(seed, sabotage)).violations.find((violation) => violation.includes('took effect'));
    if (repeated) return repeated;
  }
  return undefined;
}

test('without the wait for the commit, the simulation finds a repeated write', { timeout: 0 }, async () => {
  vi.spyOn(Session.prototype, 'committed').mockResolvedValue();
  expect(await firstRepeatedWrite()).toMatch(/took effect \d times/);
});

test('without the fence, the simulation finds a repeated write', { timeout: 0 }, async () => {
  const withoutFence = ({ store }) => {
    const append = store.append.bind(store);
    store.append = async (appends) =>
      (await append(appends)).map((result) => (result.outcome === 'fenced' ? { outcome: 'held', posted: 0 } : result));
  };
  expect(await firstRepeatedWrite(withoutFence)).toMatch(/took effect \d times/);
});
