import { ModelError } from 'longrein';
import { expect, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, never, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const echo = ({ messages }) =>
  messages.flatMap((message) => (message.role === 'user' ? [message.content] : [])).join('+');
const contents = (messages) => messages.map((message) => message.content);

/** A tool that stays in flight until the test lets it go. */
function gate(effect = 'write') {
  const [entered, opened] = [Promise.withResolvers(), Promise.withResolvers()];
  const tool = testTool('gate', effect, () => (entered.resolve(), opened.promise));
  return { tool, entered: entered.promise, open: () => opened.resolve('through') };
}
const throughGate = (request) => (request.messages.length === 1 ? calling('gate') : echo(request));

onEachStore('sessions', (newStore) => {
  async function twoProcesses(script, config = {}) {
    const store = await newStore();
    return [
      (await openAgent(script, { store, ...config })).harness,
      (await openAgent(script, { store, ...config })).harness,
    ];
  }

  test('hold many turns of any text, from any process, for each user apart', async () => {
    const [a, b] = await twoProcesses(echo);
    await a.execute({ input: 'a\0b', session: 's\0' });
    await b.execute({ input: '😀\ud83d', session: 's\0' });
    expect((await a.execute({ input: 'c', session: 's\0' })).text).toBe('a\0b+😀\ufffd+c');
    expect((await a.execute({ input: 'x', session: 's\0', user: { id: 'local', tenant: 't' } })).text).toBe('x');
    expect(await b.sessions.list()).toMatchObject([
      { session: 's\0', user: { tenant: 't' } },
      { session: 's\0', user: { id: 'local' } },
    ]);
    expect(await b.sessions.messages('s\0')).toHaveLength(6);
  });

  test('run one task at a time, in order', async () => {
    const { tool, entered, open } = gate();
    const [a, b] = await twoProcesses(throughGate, { tools: [tool] });
    const first = a.execute({ input: '1', session: 's' });
    await entered;
    await expect(b.execute({ input: 'x', session: 's', whenBusy: 'reject' })).rejects.toMatchObject({
      code: 'session_busy',
    });
    const rest = ['2', '3'].map((input) => b.execute({ input, session: 's' }));
    await expect.poll(async () => (await a.runs.list({ status: 'queued' })).length).toBe(2);
    expect(await b.runs.get((await b.runs.list({ status: 'running' }))[0].id)).toMatchObject({
      status: 'running',
      steps: 1,
    });
    open();
    expect((await Promise.all([first, ...rest])).map((run) => run.text)).toEqual(['1', '1+2', '1+2+3']);
  });

  test('give one run for one key, also to senders that race', async () => {
    const pay = testTool('pay', 'write');
    const [a, b] = await twoProcesses(byStep(calling('pay'), 'Paid.'), { tools: [pay] });
    const task = { input: 'Pay', idempotencyKey: 'k' };
    const runs = await Promise.all([
      a.execute(task),
      b.execute(task),
      a.execute(task),
      b.submit(task).then(() => b.execute(task)),
    ]);
    runs.push(await a.execute(task), await b.submit(task));
    expect(new Set(runs.map((run) => `${run.id} ${run.text}`)).size).toBe(1);
    expect(pay.execute).toHaveBeenCalledOnce();
    expect((await a.execute({ ...task, user: { id: 'u2' } })).id).not.toBe(runs[0].id);
  });

  test('a submitted task waits for a worker', async () => {
    const [a, b] = await twoProcesses(echo);
    const queued = await Promise.all(['1', '2', '3'].map((input) => a.submit({ input })));
    expect((await a.cancel(queued[1].id)).status).toBe('cancelled');
    expect((await a.runs.get(queued[0].id)).status).toBe('queued');
    await b.work({ until: 'idle' });
    expect((await a.runs.list()).map((run) => run.text)).toEqual(['3', '', '1']);
  });

  test('a decision can be left to a worker', async () => {
    const [a, b] = await twoProcesses(byStep(calling('pay'), 'Paid.'), {
      tools: [testTool('pay', 'write', undefined, { approval: true })],
    });
    const { id, waits } = await a.execute({ input: 'Go' });
    expect(await a.decide(waits[0].id, { action: 'approve', drive: false, ...OPERATOR })).toMatchObject({
      status: 'queued',
      waits: [],
    });
    void b.work();
    await expect.poll(async () => (await a.runs.get(id)).text).toBe('Paid.');
  });

  test('another process can cancel or interrupt a run', async () => {
    const [a, b] = await twoProcesses((request) =>
      request.messages.at(-1).content === 'hang' ? never() : echo(request),
    );
    for (const stop of [
      ({ runId }) => b.cancel(runId),
      () => b.execute({ input: 'now', session: 's', whenBusy: 'interrupt' }),
    ]) {
      const stream = a.stream({ input: 'hang', session: 's' });
      await expect.poll(async () => (await b.runs.list({ status: 'running' })).length).toBe(1);
      await stop(stream);
      expect((await stream.result).status).toBe('cancelled');
    }
  });

  test('closing lets a write end and hands its run back', async () => {
    const { tool, entered, open } = gate();
    const [a, b] = await twoProcesses(throughGate, { tools: [tool] });
    const running = a.execute({ input: '1' });
    await entered;
    const closed = a.close();
    open();
    await closed;
    expect((await running).status).toBe('queued');
    await expect(a.execute({ input: 'x' })).rejects.toMatchObject({ code: 'harness_closed' });
    expect((await b.resume((await running).id)).status).toBe('completed');
    expect(tool.execute).toHaveBeenCalledOnce();
  });

  test('a deleted session is empty, starts afresh, and still verifies', async () => {
    const [a, b] = await twoProcesses(echo);
    const run = await a.execute({ input: 'private', session: 's' });
    await b.sessions.delete('s');
    expect([await a.sessions.list(), await a.sessions.messages('s'), await a.runs.list()]).toEqual([[], [], []]);
    await expect(a.runs.get(run.id)).rejects.toMatchObject({ code: 'run_not_found' });
    expect((await a.execute({ input: 'new', session: 's' })).text).toBe('new');
    expect(await a.audit.verify()).toMatchObject({ ok: true, problems: [] });
  });

  test('a long session loads from a snapshot and its tail', async () => {
    const [a, b] = await twoProcesses(({ messages }) => String(messages.length));
    for (let turn = 0; turn < 300; turn++) await a.execute({ input: 'x', session: 's' });
    const read = vi.spyOn(SqlStore.prototype, 'readRecords');
    expect((await b.execute({ input: 'x', session: 's' })).text).toBe('601');
    expect(read.mock.calls[0][1]).toBeGreaterThanOrEqual(256);
  });

  test("a user sees and controls only what is theirs, and staff only their tenant's", async () => {
    const roles = { staff: ['runs:read', 'waits:decide'] };
    const [harness] = await twoProcesses(byStep(calling('pay'), 'Paid.'), {
      roles,
      tools: [testTool('pay', 'write', undefined, { approval: true })],
    });
    const ann = { id: 'ann', tenant: 't' };
    const run = await harness.as(ann).execute({ input: 'Go', session: 's' });
    for (const user of [{ id: 'bob', tenant: 't' }, { id: 'ann' }, { id: 'eve', tenant: 'other', roles: ['staff'] }]) {
      const api = harness.as(user);
      const lists = [
        api.runs.list(),
        api.runs.list({ user: ann }),
        api.runs.list({ tenant: 't', session: 's' }),
        api.waits.list(),
        api.sessions.list(),
        api.sessions.messages('s'),
      ];
      expect((await Promise.all(lists)).flat()).toEqual([]);
      for (const act of [api.runs.get, api.runs.events, api.cancel, api.resume])
        await expect(act(run.id)).rejects.toMatchObject({ code: 'run_not_found' });
      const forbidden = [
        () => api.sessions.messages('s', { user: ann }),
        () => api.execute({ input: 'x', user: ann }),
        () => api.execute({ input: 'x', limits: { steps: 99 } }),
        () => api.decide(run.waits[0].id, { action: 'approve', ...OPERATOR }),
      ];
      for (const act of forbidden) await expect(act()).rejects.toMatchObject({ code: 'forbidden' });
    }
    await expect(
      harness.as(ann).decide(run.waits[0].id, { action: 'approve', user: { ...ann, roles: ['staff'] } }),
    ).rejects.toMatchObject({ code: 'forbidden' });
    const staff = harness.as({ id: 'sam', tenant: 't', roles: ['staff'] });
    expect([(await staff.runs.list()).length, (await staff.waits.list()).length]).toEqual([1, 1]);
    expect((await staff.decide(run.waits[0].id, { action: 'approve' })).status).toBe('completed');
  });
});

test('a tool that runs for three leases on a healthy worker runs once', async () => {
  const clock = new TestClock();
  const slow = testTool('slow', 'idempotent', () => clock.sleep(35_000), { timeout: '1m' });
  const config = { store: await newSqlite(), tools: [slow], clock };
  const script = byStep(calling('slow'), 'Done.');
  void (await openAgent(script, config)).harness.work();
  expect((await clock.until((await openAgent(script, config)).harness.execute({ input: 'Go' }))).status).toBe(
    'completed',
  );
  expect(slow.execute).toHaveBeenCalledOnce();
});

test('a stream shows the run in order, and ceasing to read it cancels nothing', async () => {
  const script = byStep({ text: 'One moment.', ...calling('look') }, 'All good.');
  const { harness } = await openAgent(script, { tools: [testTool('look', 'read')] });
  const types = (await Array.fromAsync(harness.stream({ input: 'Go' }))).map((event) => event.type);
  expect(types.filter((type, index) => type !== types[index - 1]).join(' ')).toBe(
    'run.started text.delta step.finished tool.started tool.finished text.delta step.finished run.finished',
  );
  const stream = harness.stream({ input: 'Go' });
  for await (const _ of stream) break;
  expect(await stream.result).toMatchObject({ id: stream.runId, status: 'completed', text: 'All good.' });
});

test('aborting the signal cancels, and keeps the partial text', async () => {
  const controller = new AbortController();
  const model = {
    generate: (_, { onDelta, signal }) =>
      new Promise((_resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        onDelta({ type: 'text.delta', text: 'Once upon a time. ' });
        setImmediate(() => controller.abort());
      }),
  };
  const { harness } = await openAgent([], { models: { scripted: model } });
  const run = await harness.execute({ input: 'Go', signal: controller.signal });
  expect([run.status, run.text.trim()]).toEqual(['cancelled', 'Once upon a time.']);
  expect(await harness.execute({ input: 'Go', signal: controller.signal })).toMatchObject({
    status: 'cancelled',
    steps: 0,
    text: '',
  });
});

test('a failed run is logged and can be resumed, until a later one has started', async () => {
  const broken = new ModelError('bad_api_key', 'Wrong key.', 'Set it.');
  const { harness, logged } = await openAgent([broken, 'Back.', broken, 'Later.']);
  const failed = await harness.execute({ input: 'Go', session: 's' });
  expect(failed).toMatchObject({ status: 'failed', error: { code: 'bad_api_key', hint: 'Set it.' } });
  expect(logged).toContainEqual(expect.objectContaining({ code: 'run_failed', runId: failed.id }));
  expect(await harness.resume(failed.id)).toMatchObject({ status: 'completed', text: 'Back.' });
  const second = await harness.execute({ input: 'Go', session: 's' });
  await harness.execute({ input: 'Go', session: 's' });
  await expect(harness.resume(second.id)).rejects.toMatchObject({ code: 'run_superseded' });
});

const CALL = { toolCallId: 'x', toolName: 'pay' };
test.each([
  [
    'OpenAI',
    [
      { role: 'system', content: 'ignored' },
      { role: 'user', content: [{ type: 'text', text: 'Pay' }] },
      { role: 'assistant', content: null, tool_calls: [{ id: 'x', function: { name: 'pay', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'x', content: '{"ok":1}' },
      { role: 'assistant', content: 'Paid.' },
    ],
  ],
  [
    'AI SDK model',
    [
      { role: 'user', content: 'Pay' },
      { role: 'assistant', content: [{ type: 'tool-call', ...CALL, input: {} }] },
      { role: 'tool', content: [{ type: 'tool-result', ...CALL, output: { type: 'json', value: { ok: 1 } } }] },
      { role: 'assistant', content: 'Paid.' },
    ],
  ],
  [
    'AI SDK UI',
    [
      { role: 'user', parts: [{ type: 'text', text: 'Pay' }] },
      {
        role: 'assistant',
        parts: [
          { type: 'step-start' },
          { type: 'tool-pay', toolCallId: 'x', state: 'output-available', input: {}, output: { ok: 1 } },
          { type: 'step-start' },
          { type: 'text', text: 'Paid.' },
        ],
      },
    ],
  ],
])('%s messages are imported, and nothing runs', async (_, messages) => {
  const pay = testTool('pay', 'write');
  const { harness, model } = await openAgent(['Yes.'], { tools: [pay] });
  await harness.sessions.import({ session: 's', messages });
  await harness.execute({ input: 'Done?', session: 's' });
  expect([contents(model.requests[0].messages), pay.execute.mock.calls]).toEqual([
    ['Pay', '', '{"ok":1}', 'Paid.', 'Done?'],
    [],
  ]);
});

test('an imported call with no result is closed truthfully, and a result with no call is refused', async () => {
  const { harness } = await openAgent([]);
  await harness.sessions.import({
    session: 's',
    messages: [{ role: 'assistant', tool_calls: [{ id: 'x', function: { name: 'pay' } }] }],
  });
  expect(contents(await harness.sessions.messages('s'))[1]).toMatch(/may or may not have run/);
  const orphan = [{ role: 'tool', tool_call_id: 'x', content: 'ok' }];
  await expect(harness.sessions.import({ session: 't', messages: orphan })).rejects.toMatchObject({
    code: 'invalid_messages',
  });
  expect(await harness.sessions.list()).toHaveLength(1);
});
