import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { drill } from 'longrein/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { systemClock } from '../../src/base/clock.ts';
import { Journal } from '../../src/kernel/journal/journal.ts';
import { assembleHost } from '../../src/kernel/plugin/host.ts';
import { openStore } from '../../src/kernel/stores/open.ts';
import { never, OPERATOR, openTestHarness } from '../../test/support/harness.ts';
import { newSqlite, onEachStore, TEST_KEY } from '../../test/support/stores.ts';
import { hotlineConfig } from './config.ts';
import { startServices } from './services.ts';
import { ID_NUMBER, WORDING } from './wording.ts';

const callAbout = (ticket, language = 'en') => ({
  workflow: 'hotline',
  input: { ticket, language, idNumber: ID_NUMBER, said: WORDING[language].sample },
  user: { id: 'citizen-1' },
  idempotencyKey: ticket,
});

async function openServices(faults, onEntry?, { keepsKeys = false } = {}) {
  const services = await startServices(keepsKeys ? faults : [...faults, 'forgets-keys'], onEntry);
  onTestFinished(() => services.close());
  vi.stubEnv('LONGREIN_MODEL', '');
  for (const [name, url] of Object.entries(services.env)) vi.stubEnv(name, url);
  /** The books that have an entry for the ticket, each as often as it has one. */
  const entriesOf = (ticket) =>
    Object.entries(services.books).flatMap(([book, all]) =>
      all.filter((each) => each.ticket === ticket).map(() => book),
    );
  return { ...services, entriesOf };
}

const quickConfig = () => ({ ...hotlineConfig(), retry: { attempts: 1, delay: 1 } });

const SCENARIOS = [
  [[], ['complaints', 'messages']],
  [['empty-id'], ['complaints', 'messages']],
  [
    ['district-down', 'sms-limited'],
    ['registrations', 'pushes'],
  ],
];

test.each([
  ['zh', '您有2个月未缴费', '您的投诉已受理，编号C-1001。'],
  ['en', 'Nothing was paid for 2026-03, 2026-04.', 'Your complaint has been received. Its number is C-1001.'],
])('advises, files and confirms in %s', async (language, advice, confirmation) => {
  const { books } = await openServices(['empty-id']);
  const { harness } = await openTestHarness(quickConfig());
  const { output } = await harness.execute(callAbout('T1', language));
  expect(output.advice).toContain(advice);
  expect(books.messages.map(({ text }) => text)).toEqual([confirmation]);
});

test('a message that cannot be sent either way goes to a person, and the id number to nobody', async () => {
  const { books, entriesOf } = await openServices(['sms-limited', 'push-down']);
  const config = quickConfig();
  const { harness, logged } = await openTestHarness(config);
  const { waits } = await harness.execute(callAbout('T1', 'zh'));
  expect(waits).toMatchObject([{ kind: 'escalation', tool: 'push_to_app' }]);
  const run = await harness.decide(waits[0].id, { action: 'resolve', result: 'Phoned.', ...OPERATOR });
  expect([run.output.complaintId, entriesOf('T1')]).toEqual(['C-1001', ['complaints']]);

  const { requests } = config.models.main;
  expect(requests[0].messages.at(-1).content).toContain('身份证号');
  const events = await harness.runs.events(run.id);
  for (const [place, seen] of Object.entries({ requests, logged, waits, books, output: run.output, events }))
    expect(JSON.stringify(seen), place).not.toContain(ID_NUMBER);
});

test.for([
  [true, []],
  [false, ['key_ignored file_complaint', 'key_ignored send_sms']],
])('drilled against services that keep keys (%s), it raises %j', async ([keepsKeys, expected]) => {
  const { books } = await openServices([], undefined, { keepsKeys });
  const config = quickConfig();
  const { harness } = await openTestHarness(config);
  const { id } = await harness.execute(callAbout('T1'));
  const { findings } = await drill(harness, id, {
    config,
    effects: () => Object.values(books).flat(),
    reset: () => Object.values(books).map((book) => book.splice(0)),
  });
  expect(findings.map(({ code, tool }) => code + ' ' + tool)).toEqual(expected);
});

/** A harness whose store and timers stop for good when `isFatal` says so, before or after one of its commits. */
async function openMortal(location, clock, isFatal) {
  const death = Promise.withResolvers();
  let isDead = false;
  const ownClock = { ...clock, after: (ms, fire) => clock.after(ms, () => isDead || fire()) };
  const deployment = await deploy({ ...quickConfig(), log() {} }, { clock: ownClock });
  const { store, keyring } = await openStore(location, TEST_KEY, clock);
  async function mayDie(isCommit) {
    if (!isDead && isCommit && isFatal()) {
      isDead = true;
      await store.close();
      death.resolve();
    }
    if (isDead) await never();
  }
  const mortal = new Proxy(store, {
    get: (_, name) =>
      typeof store[name] !== 'function'
        ? store[name]
        : async (...args) => {
            const isCommit = name === 'append' || name === 'post';
            await mayDie(isCommit);
            const result = await store[name](...args);
            await mayDie(isCommit || (name === 'claim' && result));
            return result;
          },
  });
  const harness = assembleHost(deployment, new Journal(mortal, keyring, ownClock), store.database).harness();
  const unlessDead = (work) => Promise.race([work, death.promise]);
  return {
    death: death.promise,
    execute: (task) => unlessDead(harness.execute(task)),
    close: () => unlessDead(harness.close()),
  };
}

describe.each(SCENARIOS)('with the faults %j', (faults, expected) => {
  test(
    'killed before and after every commit in turn, and asked twice at once, it files once',
    { timeout: 0 },
    async () => {
      const { entriesOf } = await openServices(faults);
      const location = await newSqlite();
      let skippedMs = 0;
      const clock = { ...systemClock, nowMs: () => Date.now() + skippedMs };
      let point = 1;
      for (let passed = Infinity; passed >= point - 1; point++) {
        passed = 0;
        const isFatal = () => ++passed === point;
        const desks = [await openMortal(location, clock, isFatal), await openMortal(location, clock, isFatal)];
        // So that the survivor need not sit out the lease of the dead, nor the deadline of its call.
        for (const { death } of desks) void death.then(() => (skippedMs += 60_000));
        const task = callAbout(`T${point}`);
        const told = (await Promise.all(desks.map((desk) => desk.execute(task)))).filter(Boolean);
        await Promise.all(desks.map((desk) => desk.close()));
        expect(new Set(told.map((run) => run.status)), `point ${point}`).toEqual(new Set(['completed']));
        expect(entriesOf(`T${point}`), `point ${point}`).toEqual(expected);
      }
      expect(point).toBeGreaterThan(20);
    },
  );
});

onEachStore('a real process', (newStore) => {
  test('that is killed as the district files the complaint is followed by two, and files once', async () => {
    const children = [];
    const { entriesOf } = await openServices(
      [],
      (book) => book === 'complaints' && children[0].kill('SIGKILL') && never(),
    );
    const args = [join(import.meta.dirname, 'main.ts'), '--ticket', 'T1', '--store', await newStore()];
    function call() {
      children.push(
        spawn(process.execPath, args, {
          env: { ...process.env, LONGREIN_KEY: TEST_KEY },
          stdio: ['ignore', 'ignore', 'inherit'],
        }),
      );
      return once(children.at(-1), 'exit');
    }
    onTestFinished(() => children.forEach((child) => child.kill('SIGKILL')));
    expect(await call()).toEqual([null, 'SIGKILL']);
    expect((await Promise.all([call(), call()])).map(([code]) => code)).toEqual([0, 0]);
    expect(entriesOf('T1')).toEqual(['complaints', 'messages']);
  });
});
