// Whatever a caller, a hook or a tool does to the objects that it is given, the run goes on as its journal says.
import { expect, test, vi } from 'vitest';
import { deepFreeze } from '../../src/base/json.ts';
import { defineTool, defineWorkflow } from '../../src/index.ts';
import { Session } from '../../src/kernel/runtime/session.ts';
import { byStep, calling, openAgent, OPERATOR } from '../support/harness.ts';

/** Freezes each object that an event holds, but for the task, which the fold brings up to date. */
function watchPayloads() {
  const payloads = new Set<object>();
  const note = (value) => {
    if (typeof value !== 'object' || value === null) return;
    payloads.add(value);
    Object.values(value).forEach(note);
  };
  const { append } = Session.prototype;
  vi.spyOn(Session.prototype, 'append').mockImplementation(function (this: Session, event) {
    append.call(this, event);
    for (const field of Object.values({ ...event, task: undefined, ...event.task })) note(deepFreeze(field));
  });
  const shared: string[] = [];
  function look(value, path: string) {
    if (typeof value !== 'object' || value === null || value instanceof AbortSignal) return;
    if (payloads.has(value)) return void shared.push(path);
    // A hook's messages are the history's own, and always frozen.
    for (const key of Object.keys(value))
      if (key !== 'harness' && key !== 'messages') look(value[key], `${path}.${key}`);
  }
  return { shared, look };
}

test('nothing that is handed out is part of an event', async () => {
  const { shared, look } = watchPayloads();
  const looking =
    (name: string, result?) =>
    (...given) => (look(given, name), result);
  const pay = defineTool({
    name: 'pay',
    description: 'Pays.',
    inputSchema: { type: 'object', properties: { payer: {}, to: {} } },
    effect: 'write',
    approval: true,
    bind: { payer: looking('bind', 'ann') },
    execute: looking('execute', { receipt: { id: 1 } }),
  });
  const refund = defineWorkflow({
    name: 'refund',
    async run(flow, input) {
      look([input, await flow.ask('ok', 'Refund?'), await flow.step('pay', looking('step', { paid: [1] }))], 'flow');
      return { paid: [input] };
    },
  });
  const names = 'onTaskStart beforeModelInvoke afterModelOutput onToolCall beforeResponseRender onTaskComplete onWait';
  const hooks = Object.fromEntries(names.split(' ').map((name) => [name, looking(name)]));
  const script = byStep(calling(['pay', { to: { iban: 'x' } }]), 'Paid.');
  const { harness } = await openAgent(script, { tools: [pay], workflows: [refund], hooks });
  const user = { id: 'ann', roles: [], claims: { level: { of: 1 } } };
  for (const target of [{ agent: 'main' }, { workflow: 'refund' }]) {
    const task = { ...target, input: { amount: { cents: 10 } }, user };
    const waiting = await harness.execute(task);
    const decision = { action: 'approve', ...OPERATOR, ...(target.agent && { args: { to: { iban: 'y' } } }) };
    const done = await harness.decide(waiting.waits[0].id, decision, { onEvent: looking('event') });
    expect(done.status).toBe('completed');
    look({ task, waiting, decision, done, queued: await harness.submit(task) }, 'caller');
  }
  expect(shared).toEqual([]);
});

test("a hook cannot change an earlier call in the history, nor a tool the next one's user", async () => {
  const users: string[] = [];
  const read = defineTool({
    name: 'read',
    description: 'Reads.',
    inputSchema: { type: 'object' },
    effect: 'read',
    execute: (_args, call) => (users.push(call.user.id), Reflect.set(call.user, 'id', 'bob')),
  });
  const beforeModelInvoke = ({ messages }) => {
    for (const call of messages.flatMap((message) => message.calls ?? [])) Reflect.set(call, 'name', 'changed');
  };
  const script = byStep(calling(['read', { n: 1 }]), calling(['read', { n: 2 }]), 'Done.');
  const { harness, model } = await openAgent(script, { tools: [read], hooks: { beforeModelInvoke } });
  await harness.execute({ input: 'Read', user: { id: 'ann' } });
  expect(users).toEqual(['ann', 'ann']);
  expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain('changed');
});
