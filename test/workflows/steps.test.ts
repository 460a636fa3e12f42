import { describe, expect, test, vi } from 'vitest';
import { later, ToolError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, OPERATOR, openTestHarness, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { openFlow } from './open-flow.ts';

const failing = (message = 'Down.', retryable = false) =>
  vi.fn(() => {
    throw new ToolError(message, { retryable });
  });

const withAgent = (script, tools = []) => ({
  models: { m: scriptedModel(script) },
  tools,
  agents: { helper: { model: 'm', instructions: 'Help.', tools: tools.map((tool) => tool.name) } },
});

onEachStore('a workflow', (newStore) => {
  test('goes on in another process, and no finished step runs again', async () => {
    const [charge, ship] = [vi.fn(() => ({ at: new Date(0) })), testTool('ship', 'write', ({ id }) => `sent ${id}`)];
    async function run(flow, { order }) {
      const { at } = await flow.step('charge', charge);
      await flow.sleep('cool-off', 30);
      const advice = await flow.agent('advise', 'helper', 'Pack it?');
      const reply = await flow.ask('release', `Ship ${order}?`);
      return { at, advice, reply, sent: await flow.tool('ship', 'ship', { id: order }) };
    }
    const config = { ...withAgent(() => 'Pack it.', [ship]), store: await newStore(), workflows: [{ name: 'w', run }] };
    const { harness: first } = await openTestHarness(config);
    const { id, waits } = await first.execute({ workflow: 'w', input: { order: 'o1' } });
    expect(waits).toMatchObject([{ kind: 'timer' }]);
    await first.close();

    const { harness } = await openTestHarness(config);
    void harness.work();
    await expect.poll(() => harness.waits.list()).toMatchObject([{ kind: 'review', message: 'Ship o1?', runId: id }]);
    const [review] = await harness.waits.list();
    const done = await harness.decide(review.id, { action: 'approve', note: 'Go.', ...OPERATOR });
    expect(done.output).toEqual({
      at: '1970-01-01T00:00:00.000Z',
      advice: 'Pack it.',
      reply: { approved: true, action: 'approve', note: 'Go.', by: 'operator' },
      sent: 'sent o1',
    });
    expect([charge, ship.execute].map((spy) => spy.mock.calls.length)).toEqual([1, 1]);
    expect(config.models.m.requests).toHaveLength(1);
  });
});

describe('steps', () => {
  test('run side by side, also more than may be open at once', async () => {
    let [running, most] = [0, 0];
    const { start, clock } = await openFlow((flow) => {
      const work = async (index) => {
        most = Math.max(most, ++running);
        await clock.sleep(0);
        running--;
        return index;
      };
      return Promise.all(Array.from({ length: 600 }, (_, index) => flow.step(`s${index}`, () => work(index))));
    });
    expect((await start()).output).toEqual(Array.from({ length: 600 }, (_, index) => index));
    expect(most).toBe(500);
  });

  test('cost one commit each', async () => {
    const { start, harness } = await openFlow(async (flow, count) => {
      for (let index = 0; index < count; index++) await flow.step(`s${index}`, () => index);
    });
    const records = async (count) => {
      const events = await harness.runs.events((await start(count)).id);
      return new Set(events.map((event) => event.seq)).size;
    };
    expect((await records(30)) - (await records(10))).toBe(20);
  });

  test('a write that throws has an unknown outcome, and no fallback runs', async () => {
    const [charge, fallback] = [vi.fn().mockRejectedValue(new Error('Reset.')), vi.fn()];
    const { start, decide } = await openFlow((flow) => flow.step('charge', charge, { fallback }));
    const run = await start();
    expect(run.waits).toMatchObject([{ kind: 'unknown-outcome', tool: 'charge' }]);
    expect(await decide(run, 'resolve', { result: 7 })).toMatchObject({ status: 'completed', output: 7 });
    expect([charge.mock.calls.length, fallback.mock.calls.length]).toEqual([1, 0]);
  });

  test('a step may fail before the code awaits it', async () => {
    const { start, clock } = await openFlow(async (flow) => {
      const early = flow.step('early', failing(), { escalate: false });
      await flow.step('slow', () => clock.sleep(1000));
      return early.catch((error) => error.problem);
    });
    expect((await start()).output).toBe('Down.');
  });

  test('a sleep ends at its time, however often the run is looked at', async () => {
    const { start, resume, clock } = await openFlow((flow) => flow.sleep('nap', '2d'));
    const run = await start();
    await clock.advance(86_400_000);
    expect((await resume(run)).waits).toEqual(run.waits);
    await clock.advance(86_400_000);
    expect((await resume(run)).status).toBe('completed');
  });

  test.each([
    ['deny', {}, { approved: false, action: 'deny', by: 'operator' }],
    [
      'resolve',
      { result: { amount: 5 } },
      { approved: false, action: 'resolve', result: { amount: 5 }, by: 'operator' },
    ],
  ])('a question that gets %s is not approved', async (action, more, reply) => {
    const { start, decide } = await openFlow((flow) => flow.ask('q', 'How much?'));
    expect((await decide(await start(), action, more)).output).toEqual(reply);
  });

  test('a question can expire', async () => {
    const { start, resume, clock } = await openFlow((flow) => flow.ask('q', 'Well?', { expires: '1h' }));
    const run = await start();
    await clock.advance(3_600_000);
    expect((await resume(run)).output).toEqual({ approved: false, action: 'expire' });
  });

  test.each([
    ['a key used twice', (flow) => flow.step('a', () => 1).then(() => flow.step('a', () => 2)), /"a" is used twice/],
    ['a misspelt option', (flow) => flow.step('a', () => 1, { efect: 'read' }), /"efect".*"effect"/s],
    ['a wrong effect', (flow) => flow.step('a', () => 1, { effect: 'safe' }), /effect "safe"/],
    ['no function', (flow) => flow.step('a', 1), /has no function/],
    ['no key', (flow) => flow.step(() => 1), /needs a key/],
    ['an unknown tool', (flow) => flow.tool('a', 'shipp', {}), /not a tool.*"ship"/s],
    ['an unknown agent', (flow) => flow.agent('a', 'nobody', 'Hi'), /not an agent/],
    ['a wrong duration', (flow) => flow.sleep('a', 'soon'), /not a finite duration/],
    ['a wrong date', (flow) => flow.sleep('a', new Date('x')), /time that is not valid/],
    ['a step in a step', (flow) => flow.step('a', () => flow.tool('b', 'ship')), /"a" takes another step/],
  ])('%s fails the run, and no catch can swallow that', async (_, wrong, message) => {
    const { start } = await openFlow((flow) => wrong(flow).catch(() => 'swallowed'), {
      tools: [testTool('ship', 'write')],
    });
    const { status, error } = await start();
    expect([status, error.code]).toEqual(['failed', 'invalid_step']);
    expect(`${error.message} ${error.hint}`).toMatch(message);
  });
});

describe('retries and fallbacks', () => {
  test('goes from retries through the fallbacks to a person, who can have it tried again', async () => {
    const [sms, mail] = [failing('Busy.', true), failing()];
    const push = testTool('push', 'write', failing('No app.'));
    const { start, decide } = await openFlow(
      (flow) =>
        flow.step('tell', sms, { retry: { attempts: 2 }, fallback: [mail, { tool: 'push', args: { id: 'c1' } }] }),
      { tools: [push] },
    );
    const run = await start();
    expect(run.waits).toMatchObject([
      { kind: 'escalation', tool: 'push', message: expect.stringMatching(/tell.*No app/) },
    ]);
    push.execute.mockImplementation(({ id }) => `pushed to ${id}`);
    expect((await decide(run, 'retry')).output).toBe('pushed to c1');
    expect([sms, mail].map((spy) => spy.mock.calls.length)).toEqual([3, 1]);
  });

  test('a failure reaches the code when a person gives up, or at once with escalate: false', async () => {
    const { start, decide } = await openFlow((flow, escalate) =>
      flow.step('a', failing(), { escalate }).catch((error) => [error.code, error.step]),
    );
    expect((await decide(await start(true), 'deny')).output).toEqual(['step_failed', 'a']);
    expect((await start(false)).output).toEqual(['step_failed', 'a']);
  });

  test('a denied approval or a missing permission is not got round by the fallback', async () => {
    const fallback = vi.fn();
    const tools = [
      testTool('pay', 'write', undefined, { approval: true }),
      testTool('barred', 'write', undefined, { permissions: ['x'] }),
    ];
    const { start, decide } = await openFlow((flow, tool) => flow.tool('a', tool, {}, { fallback }), { tools });
    expect((await decide(await start('pay'), 'deny')).error.message).toMatch(/denied/);
    expect((await start('barred')).error.message).toMatch(/lacks the permission/);
    expect(fallback).not.toHaveBeenCalled();
  });

  test('a read that fails its check is tried again', async () => {
    const read = vi.fn().mockReturnValueOnce({}).mockReturnValue({ id: 7 });
    const { start } = await openFlow((flow) => flow.step('a', read, { effect: 'read', check: (found) => found.id }));
    expect((await start()).output).toEqual({ id: 7 });
  });

  test.each([
    ['finds it', { happened: true, result: { id: 'C1' } }, { output: { id: 'C1' } }],
    ['finds nothing', { happened: false }, { output: 'fallen back' }],
    ['gives another empty id', { happened: true, result: { id: '' } }, { waits: [{ kind: 'unknown-outcome' }] }],
  ])('a write that fails its check is reconciled first, which %s', async (_, answer, expected) => {
    const file = testTool('file', 'write', () => ({ id: '' }), { reconcile: () => answer, retry: { attempts: 0 } });
    const options = { check: ({ id }) => id, fallback: () => 'fallen back' };
    const { start } = await openFlow((flow) => flow.tool('a', 'file', {}, options), { tools: [file] });
    expect(await start()).toMatchObject(expected);
    expect(file.execute).toHaveBeenCalledTimes(1);
  });

  test('a result that comes by callback is checked too', async () => {
    let token;
    const file = (call) => ((token = call.callbackToken), later());
    const { start, harness } = await openFlow((flow) => flow.step('a', file, { check: ({ id }) => id }));
    expect((await start()).waits).toMatchObject([{ kind: 'callback' }]);
    const { run } = await harness.callback(token, { result: { id: '' } });
    expect(run.waits).toMatchObject([
      { kind: 'unknown-outcome', message: expect.stringMatching(/not pass the check/) },
    ]);
    expect(await harness.callback(token, { result: { id: '' } })).toEqual({ accepted: false });
  });

  test.each([
    ['', 'waiting'],
    ['C-1', 'completed'],
  ])('so is one that comes after its deadline: the id "%s" leaves the run %s', async (id, status) => {
    let token;
    const file = (call) => ((token = call.callbackToken), later({ within: '1h' }));
    const { start, harness, clock } = await openFlow((flow) => flow.step('a', file, { check: (result) => result.id }));
    await start();
    await clock.advance(3_600_000);
    await clock.until(harness.work({ until: 'idle' }));
    expect((await clock.until(harness.callback(token, { result: { id } }))).run.status).toBe(status);
  });

  test("an agent's answer that fails its check is asked for again", async () => {
    const { start } = await openFlow(
      (flow) => flow.agent('a', 'helper', 'Number?', { check: (text) => /\d/.test(text) }),
      withAgent(['Hm.', '42']),
    );
    expect((await start()).output).toBe('42');
  });

  test('an agent that has written is neither tried again nor replaced until a person says so', async () => {
    const [refund, fallback] = [testTool('refund', 'write'), vi.fn(() => 'by hand')];
    const { start, decide } = await openFlow(
      (flow) => flow.agent('a', 'helper', 'Refund.', { check: () => false, fallback }),
      withAgent(byStep(calling('refund'), 'Hm.'), [refund]),
    );
    const run = await start();
    expect(run.waits).toMatchObject([{ kind: 'escalation', message: expect.stringMatching(/may have made changes/) }]);
    expect(fallback).not.toHaveBeenCalled();
    expect((await decide(run, 'deny')).output).toBe('by hand');
    expect(refund.execute).toHaveBeenCalledTimes(1);
  });

  test("a child's approval comes up to the workflow", async () => {
    const refund = testTool('refund', 'write', undefined, { approval: true });
    const { start, decide } = await openFlow(
      (flow) => flow.agent('a', 'helper', 'Refund.'),
      withAgent(byStep(calling('refund'), 'Refunded.'), [refund]),
    );
    const run = await start();
    expect(await decide(run, 'approve')).toMatchObject({ id: run.id, output: 'Refunded.' });
  });
});

describe('compensation', () => {
  test('undoes the finished steps, last first and once, even if the run is resumed with mended code', async () => {
    const done = [];
    let isBroken = true;
    const cancel = testTool('cancel', 'write', ({ id }) => void done.push(`cancel ${id}`), { approval: true });
    const { start, decide, resume } = await openFlow(
      async (flow) => {
        await flow.step('flight', () => 'F1', { compensate: { tool: 'cancel', args: (id) => ({ id }) } });
        await flow.step('hotel', failing(), {
          compensate: () => done.push('never booked'),
          fallback: { run: () => 'H2', compensate: (id) => void done.push(`release ${id}`) },
        });
        if (isBroken) throw new Error('No car.');
        await flow.step('pay', () => done.push('paid'));
      },
      { tools: [cancel] },
    );
    const waiting = await start();
    isBroken = false;
    const run = await decide(waiting, 'approve');
    expect(run).toMatchObject({
      status: 'failed',
      error: { message: 'No car. Undone: "hotel/fallback-1", "flight".' },
    });
    expect((await resume(run)).error).toEqual(run.error);
    expect(done).toEqual(['release H2', 'cancel F1']);
  });

  test('waits for a step that is still in flight, and withdraws open questions', async () => {
    const undo = vi.fn();
    const { start, clock } = await openFlow((flow) =>
      Promise.all([
        flow.step('slow', () => clock.sleep(5000).then(() => 'S'), { compensate: undo }),
        flow.ask('q', 'Well?'),
        flow.step('quick', failing(), { escalate: false }),
      ]),
    );
    expect(await start()).toMatchObject({ status: 'failed', waits: [] });
    expect(undo.mock.calls.map(([result]) => result)).toEqual(['S']);
  });

  test('waits for an unknown outcome, and undoes it if it did happen', async () => {
    const undo = vi.fn();
    const { start, decide } = await openFlow((flow) =>
      Promise.all([
        flow.step('unsure', () => Promise.reject(new Error('Reset.')), { compensate: undo }),
        flow.step('quick', failing(), { escalate: false, effect: 'read' }),
      ]),
    );
    expect((await decide(await start(), 'resolve', { result: 'U' })).error.message).toBe('Down. Undone: "unsure".');
    expect(undo.mock.calls.map(([result]) => result)).toEqual(['U']);
  });

  test('one that fails asks a person, and does not stop the rest', async () => {
    const { start, decide } = await openFlow(async (flow) => {
      await flow.step('a', () => 1, { compensate: () => {} });
      await flow.step('b', () => 2, { compensate: failing('Too late.') });
      throw new Error('Stop.');
    });
    const run = await start();
    expect(run.waits).toMatchObject([{ kind: 'escalation', tool: 'b/undo' }]);
    expect((await decide(run, 'deny')).error.message).toMatch(/^Stop\. Undone: "a"\. Not undone: "b" .*Too late/);
  });
});
