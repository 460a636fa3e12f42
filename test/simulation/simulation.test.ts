import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { deepFreeze } from '../../src/base/json.ts';
import * as followUps from '../../src/kernel/runtime/follow-ups.ts';
import * as keys from '../../src/kernel/runtime/ledger/keys.ts';
import * as repeats from '../../src/kernel/runtime/ledger/repeats.ts';
import { Session } from '../../src/kernel/runtime/session.ts';
import * as steering from '../../src/kernel/runtime/talk/steering.ts';
import { DeskHistory } from './desk-history.ts';
import { History, simulate } from './history.ts';
import { ShopHistory } from './shop-history.ts';

// SEEDS=10000 runs more, and FIRST_SEED=n SEEDS=1 replays one that failed.
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 250);

const COVERAGE = [
  'a timer',
  'a compaction',
  'a masked value',
  'a fallback model',
  'an early read',
  'a dropped early read',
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

const SHOP_COVERAGE = [
  'a repeat in one turn',
  'a repeat of an earlier turn',
  'a key that was taken',
  'a fallback tool',
  'a completed child',
  'a deleted chat',
  'a restore',
  'a restored run that went on',
  'a repeat that only its idempotency key stopped',
];

const DESK_COVERAGE = [
  'a message that joined a run',
  'a message during a hold',
  'a write that was overtaken',
  "a customer's withdrawal",
  "the model's withdrawal",
  'a cancelled approval',
  'an approved call in its own run',
  'an approved call in a later run',
  'a run that was set aside',
  'a hold',
  'a transfer',
  ...['approval', 'review', 'unknown-outcome'].map((kind) => `a wait for ${kind}`),
];

// Whoever changes an event's payload now throws. The fold brings the task up to date. A spy would keep every session.
beforeAll(() => {
  const { append } = Session.prototype;
  Session.prototype.append = function (event) {
    append.call(this, event);
    for (const field of Object.values({ ...event, task: undefined, ...event.task })) deepFreeze(field);
  };
  return () => void (Session.prototype.append = append);
});

// Simulated time races ahead of a module that is loaded on first use, so a few histories first load them all.
beforeAll(async () => {
  for (let seed = 1; seed <= 8; seed++)
    for (const Kind of [History, ShopHistory, DeskHistory])
      await simulate(seed, undefined, Kind).then(() => vi.dynamicImportSettled());
});

// A process that was killed leaves its housekeeping timers behind, and they would keep all of it in memory.
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  return () => vi.useRealTimers();
});

async function playSeeds(Kind, coverage: string[]) {
  const [covered, failed] = [new Set(), {}];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS && Object.keys(failed).length < 8; seed++) {
    const { violations, seen } = await simulate(seed, undefined, Kind);
    if (violations.length > 0) failed[`seed ${seed}`] = [...new Set(violations)];
    vi.clearAllTimers();
    for (const what of seen) covered.add(what);
  }
  expect(failed).toEqual({});
  if (SEEDS >= 200) expect(coverage.filter((what) => !covered.has(what))).toEqual([]);
}

test(`${SEEDS} faulty histories repeat no write, lose nothing and stay well formed`, { timeout: 0 }, () =>
  playSeeds(History, COVERAGE),
);

test(`${SEEDS} histories of a shop whose model repeats itself do each piece of business once`, { timeout: 0 }, () =>
  playSeeds(ShopHistory, SHOP_COVERAGE),
);

test(`${SEEDS} histories of a desk lose no message, and run what was approved and nothing else`, { timeout: 0 }, () =>
  playSeeds(DeskHistory, DESK_COVERAGE),
);

test("a workflow's code is not told of a refusal that dies with its process", async () => {
  expect((await simulate(6979)).violations).toEqual([]);
});

test('a process that slept through an erasure starts no child for that user', async () => {
  expect((await simulate(500_098)).violations).toEqual([]);
});

test("a suspended child's write goes on once its sibling's unknown outcome is settled", async () => {
  expect((await simulate(800_129, undefined, ShopHistory)).violations).toEqual([]);
});

test.each([
  ['a task that was checked just before its chat was deleted does not run again', 23_624],
  ["a workflow's repeat of a write whose result was not recorded goes on", 22_786],
  ['of two rivals for a key in a run that is cancelled after a restore, only the one that got it is booked', 20_726],
  ['a fallback that waited does not repeat what a sibling has done meanwhile', 22_490],
  ['a child whose follow-up is still queued hears that an outcome was settled', 22_011],
  ['the retry of an unknown outcome from before a restore is reviewed like any restored run', 29_737],
  ['a suspended child is joined again after a restore', 23_267],
  ['a deletion that loses its lease says that the session is busy', 20_254],
])('%s', async (_, seed) => {
  expect((await simulate(seed, undefined, ShopHistory)).violations).toEqual([]);
});

test('an approved call that proves not to have started goes on, though its run was replaced', async () => {
  expect((await simulate(4_002_366, undefined, DeskHistory)).violations).toEqual([]);
});

async function firstViolation(words: string, sabotage?, Kind?) {
  for (let seed = 1; seed <= 2000; seed++) {
    const found = (await simulate(seed, sabotage, Kind)).violations.find((violation) => violation.includes(words));
    vi.clearAllTimers();
    if (found) return found;
  }
  return undefined;
}

const firstRepeatedWrite = (sabotage?, Kind?) => firstViolation('took effect', sabotage, Kind);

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

test.each([
  ['memory of writes', () => vi.spyOn(repeats, 'findRepeat').mockResolvedValue(undefined)],
  ['once keys', () => vi.spyOn(keys, 'onceKeysOf').mockResolvedValue([])],
  [
    'race between children',
    () => vi.spyOn(keys, 'allKeysOf').mockImplementation((_scope, _call, _admitted, once) => once),
  ],
])("without the ledger's %s, the simulation finds a repeated write", { timeout: 0 }, async (_, takeOut) => {
  takeOut();
  expect(await firstRepeatedWrite(undefined, ShopHistory)).toMatch(/took effect \d+ times/);
});

test.each([
  ['answered in a held session', () => vi.spyOn(steering, 'isOvertaken').mockReturnValue(false)],
  ['began a write in a held session', () => vi.spyOn(steering, 'droppedResult').mockReturnValue(undefined)],
  ['outlived a cancel', () => vi.spyOn(followUps, 'revocableWaits').mockReturnValue([])],
])('without its guard, the desk finds something that %s', { timeout: 0 }, async (words, takeOut) => {
  takeOut();
  expect(await firstViolation(words, undefined, DeskHistory)).toContain(words);
});
