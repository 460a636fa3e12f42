import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { ANA, openDesk } from './support.ts';

const MINUTE_MS = 60_000;
const alertsIn = (...logs) => logs.flat().filter(({ alert }) => alert);
const codesIn = (...logs) => alertsIn(...logs).map(({ code }) => code);

/** A receiver of our own, which answers with these statuses and then with 200. */
async function startWebhook(...statuses) {
  const received = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      received.push({ ...body, token: request.headers.authorization });
      response.writeHead(statuses.shift() ?? 200).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/secret-path`, received };
}

onEachStore('refusals', (newStore) => {
  /** One process, at a time from now, in which each of these users is refused a tool once. Returns its log. */
  async function refuse(store, minutes, ids) {
    const clock = { ...systemClock, nowMs: () => Date.now() + minutes * MINUTE_MS };
    const { harness, logged } = await openDesk(store, { agent: { tools: [] }, clock });
    await Promise.all(ids.map((id) => harness.execute({ input: 'Hi', user: { id } })));
    await harness.close();
    return logged;
  }
  const times = (count, id) => Array.from({ length: count }, (_, n) => id ?? `user ${n}`);

  test('the tenth of one user in an hour alerts once, over all processes', async () => {
    const store = await newStore();
    expect(codesIn(await refuse(store, 0, times(9, 'ana')), await refuse(store, 61, times(9, 'ana')))).toEqual([]);
    expect(alertsIn(await refuse(store, 70, ['ana']))).toMatchObject([
      {
        code: 'user_refusals',
        message: 'The user "ana" was refused 10 times in an hour.',
        report: { 'tool.call lookup': 10 },
      },
    ]);
    expect(codesIn(await refuse(store, 80, times(12, 'ana')))).toEqual([]);
  });

  test('the fiftieth of one kind alerts with a report', async () => {
    const store = await newStore();
    expect(codesIn(await refuse(store, 0, times(49)))).toEqual([]);
    expect(alertsIn(await refuse(store, 10, ['one more']))).toMatchObject([
      { code: 'many_refusals', report: { kind: 'tool.call lookup', lastHour: 50, users: 50 } },
    ]);
  });

  test('a rate far above the baseline alerts below fifty', async () => {
    const store = await newStore();
    expect(codesIn(await refuse(store, 0, times(2)), await refuse(store, 120, times(2)))).toEqual([]);
    expect(alertsIn(await refuse(store, 245, times(15)))).toMatchObject([
      { code: 'refusal_spike', report: { lastFiveMinutes: 15, usualPerHour: 1 } },
    ]);
  });
});

test('refusals outside a run count too, and a name stays text in a chat service', async () => {
  const { url, received } = await startWebhook();
  const { harness } = await openDesk(':memory:', { alerts: { webhook: url, refusalsPerUser: 2 } });
  for (const n of [1, 2]) await expect(harness.as({ id: '<!channel>' }).cancel(`run_${n}`)).rejects.toThrow();
  await harness.close();
  expect(received).toMatchObject([
    { text: 'user_refusals: The user "&lt;!channel&gt;" was refused 2 times in an hour.' },
  ]);
});

test('a storm of runs that need a person gives ten alerts and one summary', async () => {
  const { url, received } = await startWebhook();
  const tools = [testTool('pay', 'write', undefined, { approval: true })];
  const alerts = { webhook: { url, headers: { authorization: 'Bearer t' } } };
  const { harness, logged } = await openAgent(byStep(calling('pay')), { tools, alerts });
  const runs = [];
  for (let n = 0; n < 25; n++) runs.push(await harness.execute({ input: 'Pay', user: ANA }));
  await harness.close();
  expect(codesIn(logged)).toEqual(Array(10).fill('person_needed'));
  expect(alertsIn(logged)[0].message).toBe(`A run needs a person: approval of pay. Decide ${runs[0].waits[0].id}.`);
  expect(received).toHaveLength(11);
  expect(received.find(({ count }) => count > 1)).toMatchObject({ count: 15, token: 'Bearer t' });
  expect(received.flatMap(({ runIds }) => runIds).toSorted()).toEqual(runs.map(({ id }) => id).toSorted());
});

test('held alerts go out when the quiet time ends', async () => {
  const { url, received } = await startWebhook();
  const { harness } = await openAgent(() => new Error('Down'), {
    alerts: { webhook: url, quiet: 500 },
    retry: { attempts: 0 },
  });
  await Promise.all([1, 2, 3].map(() => harness.execute({ input: 'Fail' })));
  await vi.waitFor(
    () =>
      expect(received.map(({ code, count }) => `${code} ${count}`).toSorted()).toEqual([
        'run_failed 1',
        'run_failed 2',
      ]),
    5000,
  );
});

test('a webhook is tried again, and its failure is logged without its URL', async () => {
  const { url, received } = await startWebhook(503, 404);
  const { harness, logged } = await openAgent([], { alerts: { webhook: url }, retry: { delay: 1 } });
  await harness.execute({ input: 'Fail' });
  await vi.waitFor(
    () => expect(logged.at(-1).message).toBe('The webhook did not take run_failed: it answered 404.'),
    5000,
  );
  expect(received).toHaveLength(2);
});

test('call flooding alerts once, however often the run is slowed', async () => {
  const clock = new TestClock();
  const calls = Array.from({ length: 8 }, (_, n) => ['pay', { id: `${n}` }]);
  const config = { tools: [testTool('pay', 'write')], limits: { toolCallsPerMinute: 2 }, clock };
  const { harness, logged } = await openAgent([calling(...calls), 'Done.'], config);
  await clock.until(harness.execute({ input: 'Pay' }));
  expect(logged.length).toBeGreaterThan(1);
  expect(codesIn(logged)).toEqual(['call_flood']);
});

test.each([
  ['just under four times as slow', 390, 5, 5, []],
  ['four times as slow', 400, 5, 5, ['tool_slow']],
  ['slow under many calls', 400, 5, 40, ['tool_slow', 'tool_flooded']],
  ['slow on a node that is too new to know how often it is called', 400, 0, 40, ['tool_slow']],
])('a tool that is %s', async (_, slowMs, minutes, burst, expected) => {
  const clock = new TestClock();
  let tookMs = 100;
  const { harness, logged } = await openDesk(':memory:', {
    tools: [testTool('lookup', 'read', () => clock.sleep(tookMs))],
    clock,
  });
  const call = (count) =>
    clock.until(Promise.all(Array.from({ length: count }, () => harness.execute({ input: 'Hi' }))));
  for (let minute = 0; minute < minutes; minute++) await call(5).then(() => clock.advance(MINUTE_MS));
  await call(burst);
  tookMs = slowMs;
  await call(3);
  expect(codesIn(logged)).toEqual(expected);
});
