import { ToolError } from 'longrein';
import { describe, expect, test, vi } from 'vitest';
import { Leases } from '../../src/kernel/runtime/leases.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, never, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';

const reset = () => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
const throwing = (error) => () => Promise.reject(error);

/** One call of the first tool, on a clock that the test moves. */
async function callOnce(tools, script = byStep(calling(tools[0].name), 'Done.')) {
  const clock = new TestClock();
  const opened = await openAgent(script, { tools, clock });
  const run = await clock.until(opened.harness.execute({ input: 'Go', session: 's' }));
  const decide = (decision, wait = run.waits[0]) =>
    clock.until(opened.harness.decide(wait.id, { ...OPERATOR, ...decision }));
  return { ...opened, clock, run, decide };
}

const keysOf = (tool) => tool.execute.mock.calls.map(([, call]) => call.idempotencyKey);

describe('a read', () => {
  test('is retried after about 1, 2 and 4 s if its error is transient, and then the model is told', async () => {
    const tool = testTool('look', 'read', throwing(reset()));
    const { harness, run, model } = await callOnce([tool]);
    const starts = (await harness.runs.events(run.id))
      .filter((event) => event.type === 'tool.started')
      .map((event) => event.atMs);
    expect(starts.slice(1).map((atMs, index) => Math.floor((atMs - starts[index]) / 1000))).toEqual([1, 2, 4]);
    expect([run.status, resultsSeen(model)]).toEqual(['completed', ['socket hang up']]);
  });

  test('is not retried after any other error', async () => {
    const tool = testTool('look', 'read', throwing(new TypeError('x is not a function')));
    await callOnce([tool]);
    expect(tool.execute).toHaveBeenCalledOnce();
  });

  test('is aborted at its deadline and run again', async () => {
    const tool = testTool('look', 'read');
    tool.execute.mockImplementationOnce(never);
    const { model } = await callOnce([tool]);
    expect([tool.execute.mock.calls[0][1].signal.reason.name, resultsSeen(model)]).toEqual(['TimeoutError', ['done']]);
  });
});

describe('an idempotent call', () => {
  test('is retried with the same key', async () => {
    const tool = testTool('put', 'idempotent');
    tool.execute.mockImplementationOnce(never).mockRejectedValueOnce(reset());
    expect((await callOnce([tool])).run.status).toBe('completed');
    expect(keysOf(tool)).toEqual(Array(3).fill(keysOf(tool)[0]));
  });

  test('is unknown if it never gets a verdict', async () => {
    const { run } = await callOnce([testTool('put', 'idempotent', never)]);
    expect(run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
  });

  test('stays unknown when only a later try is refused', async () => {
    const tool = testTool('put', 'idempotent', throwing(new ToolError('401')));
    tool.execute.mockImplementationOnce(never);
    expect((await callOnce([tool])).run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
  });
});

describe('a write', () => {
  test('that throws a ToolError did not happen: it is retried if that says so, and then falls back', async () => {
    const pay = testTool('pay', 'write', throwing(new ToolError('Down', { retryable: true })), { fallback: 'cheque' });
    const cheque = testTool('cheque', 'write', () => 'posted');
    const { model } = await callOnce([pay, cheque]);
    expect([keysOf(pay).length, new Set(keysOf(pay)).size, resultsSeen(model)]).toEqual([4, 1, ['posted']]);
    expect(keysOf(cheque)).not.toEqual([keysOf(pay)[0]]);
  });

  test.each([
    ['throws anything else', throwing(reset())],
    ['times out', never],
  ])('that %s waits for a person, with no retry, no fallback and no word to the model', async (_, execute) => {
    const [pay, cheque] = [testTool('pay', 'write', execute, { fallback: 'cheque' }), testTool('cheque', 'write')];
    const { run, model, decide } = await callOnce([pay, cheque]);
    expect(run).toMatchObject({
      status: 'waiting',
      waits: [{ kind: 'unknown-outcome', tool: 'pay', idempotencyKey: keysOf(pay)[0] }],
    });
    expect(model.requests).toHaveLength(1);
    expect((await decide({ action: 'resolve', result: { paid: true } })).status).toBe('completed');
    expect([keysOf(pay).length, keysOf(cheque), resultsSeen(model)]).toEqual([1, [], ['{"paid":true}']]);
  });

  test('is retried under its key when a person says that it did not happen', async () => {
    const pay = testTool('pay', 'write');
    pay.execute.mockRejectedValueOnce(reset());
    await (await callOnce([pay])).decide({ action: 'retry' });
    expect(keysOf(pay)).toEqual([keysOf(pay)[0], keysOf(pay)[0]]);
  });

  test.each([
    ['happened', () => ({ happened: true, result: 'found' }), 1, 'completed'],
    ['did not happen', () => ({ happened: false }), 2, 'completed'],
    ['throws', throwing(new Error('down')), 1, 'waiting'],
    ['is not sure', () => ({}), 1, 'waiting'],
  ])('follows a reconcile that says it %s', async (_, reconcile, tries, status) => {
    const pay = testTool('pay', 'write', undefined, { reconcile });
    pay.execute.mockRejectedValueOnce(reset());
    expect([(await callOnce([pay])).run.status, keysOf(pay).length]).toEqual([status, tries]);
  });

  test('is settled by its own late result', async () => {
    const late = Promise.withResolvers();
    const { harness, run, clock, model } = await callOnce([testTool('pay', 'write', () => late.promise)]);
    late.resolve('paid late');
    await clock.settle();
    expect([(await harness.runs.get(run.id)).status, resultsSeen(model)]).toEqual(['completed', ['paid late']]);
  });

  test('is settled by a late result that its process left unread, when the task is sent again', async () => {
    const [late, clock] = [Promise.withResolvers(), new TestClock()];
    const tools = [testTool('pay', 'write', () => late.promise)];
    const { harness } = await openAgent(byStep(calling('pay'), 'Done.'), { tools, clock });
    const send = async () => (await clock.until(harness.execute({ input: 'Go', idempotencyKey: 'k' }))).status;
    expect(await send()).toBe('waiting');
    // As in a process that is closing.
    vi.spyOn(Leases.prototype, 'hold').mockResolvedValueOnce(undefined);
    late.resolve('paid late');
    await clock.settle();
    expect(await send()).toBe('completed');
  });

  test('that returns after it was retried is journaled as a duplicate, and alerts', async () => {
    const late = Promise.withResolvers();
    const pay = testTool('pay', 'write');
    pay.execute.mockReturnValueOnce(late.promise);
    const { harness, run, clock, decide, logged } = await callOnce([pay]);
    await decide({ action: 'retry' });
    late.resolve('paid twice');
    await clock.settle();
    expect(logged).toContainEqual(expect.objectContaining({ code: 'duplicate_write', runId: run.id }));
    expect((await harness.runs.events(run.id)).at(-1)).toMatchObject({ type: 'tool.duplicated', attempt: 1 });
  });

  test('is not run twice in a row, however its arguments are spelt, unless it is repeatable', async () => {
    const script = byStep(calling(['pay', '{"id":"1"}']), calling(['pay', '{ "junk": 1, "id": "1" }']), 'Done.');
    const [once, twice] = [testTool('pay', 'write'), testTool('pay', 'write', undefined, { repeatable: true })];
    const { model } = await callOnce([once], script);
    await callOnce([twice], script);
    expect([keysOf(once).length, new Set(keysOf(twice)).size]).toEqual([1, 2]);
    expect(resultsSeen(model)[1]).toMatch(/^done\n\nNote: nothing ran now/);
  });

  test('whose result cannot be stored is still reported as done', async () => {
    const circular = { self: {} };
    circular.self = circular;
    const { model } = await callOnce([testTool('pay', 'write', () => circular)]);
    expect(resultsSeen(model)[0]).toMatch(/ran and succeeded/);
  });
});

test("an unknown outcome outlives its run, and holds the session's writes but not its reads", async () => {
  const [pay, look] = [testTool('pay', 'write'), testTool('look', 'read')];
  pay.execute.mockRejectedValueOnce(reset());
  const script = [calling('pay'), calling('look', 'pay'), 'It went through.'];
  const { harness, clock, run, decide, model } = await callOnce([pay, look], script);
  const second = await clock.until(harness.execute({ input: 'Try again', session: 's' }));
  expect(second).toMatchObject({ status: 'waiting', waits: [{ id: run.waits[0].id }] });
  expect(resultsSeen(model)[0]).toMatch(/outcome is unknown/);
  expect(look.execute).toHaveBeenCalledOnce();

  expect(await decide({ action: 'resolve', result: 'paid' })).toMatchObject({ id: second.id, status: 'completed' });
  expect(pay.execute).toHaveBeenCalledOnce();
});

test('reads of one answer run side by side, and all else in order', async () => {
  const clock = new TestClock();
  const order = [];
  const slow = (name, effect, delayMs) =>
    testTool(name, effect, async () => {
      order.push(`+${name}`);
      await clock.sleep(delayMs);
      order.push(`-${name}`);
      return name;
    });
  const tools = [slow('a', 'read', 20), slow('b', 'read', 10), slow('w', 'write', 10), slow('c', 'read', 1)];
  const { harness, model } = await openAgent([calling('a', 'b', 'w', 'c'), 'Done.'], { tools, clock });
  await clock.until(harness.execute({ input: 'Go' }));
  expect([order.join(' '), resultsSeen(model)]).toEqual(['+a +b -b -a +w -w +c -c', ['a', 'b', 'w', 'c']]);
});

test('a cancel aborts a read, and lets a write reach its end', async () => {
  for (const [effect, told] of [
    ['read', /before this call returned/],
    ['write', /^paid$/],
  ]) {
    const clock = new TestClock();
    const tool = testTool('slow', effect, () => clock.sleep(5000).then(() => 'paid'));
    const { harness, model } = await openAgent([calling('slow', 'slow'), 'Hello.'], { tools: [tool], clock });
    const stream = harness.stream({ input: 'Go', session: 's' });
    await clock.advance(100);
    expect((await clock.until(harness.cancel(stream.runId))).status).toBe('cancelled');
    expect(tool.execute.mock.calls[0][1].signal.aborted).toBe(effect === 'read');
    await clock.until(harness.execute({ input: 'hello', session: 's' }));
    expect(resultsSeen(model)).toEqual([expect.stringMatching(told), expect.stringMatching(/cancelled/)]);
  }
});

test('wrong arguments and unknown tools go back to the model with the cause and an example', async () => {
  const inputSchema = { type: 'object', properties: { day: { type: 'string', format: 'date' } }, required: ['day'] };
  const tool = testTool('book_room', 'write', vi.fn(), { inputSchema });
  const script = [
    calling(['book_room', { day: 3 }], ['book_room', '{"day":'], 'order_pizza'),
    { ...calling(['book_room', '']), cutOff: true },
    'Sorry.',
  ];
  const { model } = await callOnce([tool], script);
  expect(resultsSeen(model)).toEqual([
    expect.stringMatching(/day: must be string.*\{"day":"2030-01-31"\}/),
    expect.stringMatching(/not JSON.*\{"day":"2030-01-31"\}/),
    expect.stringMatching(/no tool named "order_pizza".*book_room\(\{"day":"2030-01-31"\}\)/),
    expect.stringMatching(/cut this call off/),
  ]);
  expect(tool.execute).not.toHaveBeenCalled();
});

test.each(['waits', 'has ended'])(
  "the sensitive fields of a person's result stay from the model, when its run %s",
  async (state) => {
    const hire = testTool('hire', 'write', () => Promise.reject(new Error('Lost.')), { sensitive: ['passport'] });
    const { harness, model } = await openAgent([calling('hire'), 'Hired.'], { tools: [hire] });
    const { id, waits } = await harness.execute({ input: 'Hire', session: 's' });
    if (state === 'has ended') await harness.cancel(id);
    await harness.decide(waits[0].id, { action: 'resolve', result: { passport: 'X1234567' }, ...OPERATOR });
    if (state === 'has ended') await harness.execute({ input: 'Well?', session: 's' });
    const sent = JSON.stringify(model.requests.at(-1).messages);
    expect(sent).toContain(state === 'waits' ? 'passport' : 'did take effect');
    expect(sent).not.toContain('X1234567');
  },
);
