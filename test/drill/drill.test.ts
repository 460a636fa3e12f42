import { randomUUID } from 'node:crypto';
import { defineTool, defineWorkflow, ToolError } from 'longrein';
import { drill, scriptedModel } from 'longrein/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { project } from '../support/cli.ts';
import { byStep, calling, OPERATOR, openTestHarness } from '../support/harness.ts';

/** A receiver that drops a repeated key. */
function openBank() {
  const rows = [];
  const find = (key) => rows.find((row) => row.key === key);
  return {
    rows,
    find,
    pay: (key, order) => find(key) ?? rows[rows.push({ key, order }) - 1],
    undo: (key) => find(key) && rows.splice(rows.indexOf(find(key)), 1),
    setup: { effects: () => rows, reset: () => rows.splice(0) },
  };
}

const soundRefund = (bank) => ({
  name: 'refund',
  description: 'Refunds.',
  inputSchema: z.object({ order: z.string() }),
  effect: 'write',
  once: ['order'],
  execute: ({ order }, call) => bank.pay(call.idempotencyKey, order),
  reconcile: (_, call) => ({ happened: Boolean(bank.find(call.idempotencyKey)), result: 'Paid.' }),
});

const refunds = (...orders) => orders.map((order) => calling(['refund', { order }]));

const agentConfig = (tool, steps = refunds('17', '18')) => ({
  models: { main: scriptedModel(byStep(...steps, 'Done.')) },
  tools: [defineTool(tool)],
  agents: { main: { model: 'main', instructions: 'Help.', tools: ['refund'] } },
});

async function drilled(bank, config, task, more = {}) {
  const { harness } = await openTestHarness(config);
  let run = await harness.execute(task);
  while (run.status === 'waiting') run = await harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR });
  return drill(harness, run.id, { config, ...bank.setup, ...more });
}

const codesOf = ({ findings }) => findings.map(({ code, tool }) => `${code} ${tool}`);
const ASKED = { input: 'Refund 17 and 18.' };

test('a sound tool raises nothing, also behind an approval', async () => {
  const bank = openBank();
  const report = await drilled(bank, agentConfig({ ...soundRefund(bank), approval: true }), ASKED);
  expect(report).toMatchObject({ ok: true, findings: [] });
  expect(report.trials).toBeGreaterThan(10);
});

const TOOL_BUGS = {
  'a receiver that ignores the key': [
    'key_ignored',
    (bank) => ({ execute: ({ order }, call) => bank.rows.push({ key: call.idempotencyKey, order }) }),
  ],
  'an idempotent tool that makes up its own key': [
    'key_ignored',
    (bank) => ({ effect: 'idempotent', reconcile: undefined, execute: ({ order }) => bank.pay(randomUUID(), order) }),
  ],
  'a reconcile that always says no': ['reconcile_wrong', () => ({ reconcile: () => ({ happened: false }) })],
  "a reconcile that takes another order's refund for this one's": [
    'reconcile_wrong',
    (bank) => ({ reconcile: () => ({ happened: bank.rows.length > 0 }) }),
  ],
  'a reconcile that pays': [
    'reconcile_wrong',
    (bank) => ({ reconcile: ({ order }, call) => ({ happened: true, result: bank.pay(call.idempotencyKey, order) }) }),
  ],
  'a reconcile that throws when there is no record': [
    'cannot_settle',
    (bank) => ({ reconcile: (_, call) => ({ happened: true, result: bank.find(call.idempotencyKey).order }) }),
  ],
  'a write with no reconcile': ['cannot_settle', () => ({ reconcile: undefined })],
  'a once key that holds the session': ['once_unstable', () => ({ once: ({ order }, call) => call.session + order })],
  'a write that is declared a read': [
    'effect_misdeclared',
    () => ({ effect: 'read', once: undefined, reconcile: undefined }),
  ],
  'a ToolError after the effect': [
    'effect_misdeclared',
    (bank) => ({
      execute({ order }, call) {
        bank.pay(call.idempotencyKey, order);
        throw new ToolError('The receipt could not be read.');
      },
    }),
  ],
};

test.for(Object.entries(TOOL_BUGS))('finds %s', async ([, [code, plant]]) => {
  const bank = openBank();
  const report = await drilled(bank, agentConfig({ ...soundRefund(bank), ...plant(bank) }), ASKED);
  expect(codesOf(report)).toEqual([`${code} refund`]);
});

function booking(bank, changes = {}, before = () => {}) {
  const step = (flow, key, more) =>
    flow.step(key, (call) => bank.pay(call.idempotencyKey, key), {
      reconcile: (call) => ({
        happened: Boolean(bank.find(call.idempotencyKey)),
        result: bank.find(call.idempotencyKey),
      }),
      compensate: (row) => bank.undo(row.key),
      ...more,
    });
  async function run(flow) {
    before();
    await step(flow, 'flight', changes);
    await flow.sleep('cool-off', 1);
    await step(flow, 'hotel');
  }
  return { workflows: [defineWorkflow({ name: 'trip', run })] };
}

async function drilledBooking(bank, config, more = {}) {
  const { harness } = await openTestHarness(config);
  const { id } = await harness.execute({ workflow: 'trip', input: {} });
  await expect
    .poll(async () => (await harness.work({ until: 'idle' }), await harness.runs.get(id)).status)
    .toBe('completed');
  return codesOf(await drill(harness, id, { config, ...bank.setup, ...more }));
}

test.for([
  ['nothing in a sound workflow', [], {}],
  ['a missing compensation', ['compensation_missing flight'], { compensate: undefined }],
  ['a compensation that throws', ['compensation_fails flight'], { compensate: (row) => row.ticket.id }],
  ['a compensation that undoes nothing', ['compensation_fails flight'], { compensate: () => 'Cancelled.' }],
])('finds %s', async ([, expected, changes]) => {
  const bank = openBank();
  expect(await drilledBooking(bank, booking(bank, changes))).toEqual(expected);
});

test("finds an effect in a workflow's own code, and leaves out what is accepted", async () => {
  const bank = openBank();
  const config = booking(bank, { compensate: undefined }, () => bank.pay(randomUUID(), 'fee'));
  expect(await drilledBooking(bank, config, { accept: ['flight'] })).toEqual(['effect_outside_call trip']);
});

test("a child's write is drilled too, with the real card that the user typed in an earlier turn", async () => {
  const bank = openBank();
  const placeholderIn = ({ messages }) => /\[CARD[^\]]+\]/.exec(JSON.stringify(messages))[0];
  const desk = (request) =>
    request.messages.length === 1
      ? 'Noted.'
      : byStep(calling(['ask_clerk', { task: `Refund ${placeholderIn(request)}` }]), 'Done.')(request);
  const clerk = (request) => byStep(...refunds(placeholderIn(request)), 'Refunded.')(request);
  const config = {
    models: { desk: scriptedModel(desk), clerk: scriptedModel(clerk) },
    tools: [defineTool({ ...soundRefund(bank), reconcile: undefined })],
    agents: {
      desk: { model: 'desk', instructions: 'Help.', agents: ['clerk'] },
      clerk: { model: 'clerk', instructions: 'Refund.', tools: ['refund'] },
    },
  };
  const { harness } = await openTestHarness(config);
  await harness.execute({ agent: 'desk', session: 's', input: 'My card is 4111 1111 1111 1111.' });
  const { id } = await harness.execute({ agent: 'desk', session: 's', input: 'Refund it.' });

  expect(codesOf(await drill(harness, id, { config, ...bank.setup }))).toEqual(['cannot_settle refund']);
  expect(bank.rows.map(({ order }) => order)).toEqual(['4111 1111 1111 1111']);
});

test("a child's write that takes two approvers is drilled through every crash", async () => {
  const bank = openBank();
  const config = {
    models: {
      desk: scriptedModel(byStep(calling(['ask_clerk', { task: 'Refund 17.' }]), 'Done.')),
      clerk: scriptedModel(byStep(...refunds('17'), 'Refunded.')),
    },
    roles: { staff: ['waits:decide'] },
    tools: [defineTool({ ...soundRefund(bank), approval: { count: 2 } })],
    agents: {
      desk: { model: 'desk', instructions: 'Help.', agents: ['clerk'] },
      clerk: { model: 'clerk', instructions: 'Refund.', tools: ['refund'] },
    },
  };
  const { harness } = await openTestHarness(config);
  const { id, waits } = await harness.execute({ agent: 'desk', input: 'Refund 17.' });
  for (const name of ['sam', 'sue'])
    await harness.decide(waits[0].id, { action: 'approve', user: { id: name, roles: ['staff'] } });

  expect(await drill(harness, id, { config, ...bank.setup })).toMatchObject({ ok: true, findings: [] });
});

test('a drill that could prove nothing is refused, and so is a user', async () => {
  const bank = openBank();
  const config = agentConfig(soundRefund(bank));
  const { harness } = await openTestHarness(config);
  const { id } = await harness.execute(ASKED);

  await expect(drill(harness, id, bank.setup)).rejects.toThrow('config is missing');
  await expect(drill(harness, id, { config })).rejects.toThrow('effects is missing');
  await expect(drill(harness, id, { config, effects: () => 0 })).rejects.toThrow('refund was really called');
  const refused = agentConfig({ ...soundRefund(bank), execute: () => Promise.reject(new ToolError('Closed.')) });
  await expect(drill(harness, id, { config: refused, ...bank.setup })).rejects.toThrow('refund failed');
  await expect(drill(harness.as({ id: 'local' }), id, { config, ...bank.setup })).rejects.toThrow('not for users');
});

test('the command prints each finding with its fix, and exits with 1', async () => {
  const { cli } = project({
    'bank.ts': 'export const rows = [];',
    'longrein.config.ts': `
      import { rows } from './bank.ts';
      const run = (flow) => flow.step('pay', () => rows.push(1));
      export default { workflows: [{ name: 'pay', run }] };`,
    'drill.ts': `
      import { rows } from './bank.ts';
      import config from './longrein.config.ts';
      export default { config, effects: () => rows };`,
  });
  const { id } = JSON.parse((await cli(['run', '--workflow', 'pay', '--json', '{}'])).stdout);
  const { code, stdout } = await cli(['drill', id, '--setup', 'drill.ts']);
  expect(stdout).toMatch(/pay has no way to find out[^]*Fix: Add a `reconcile`[^]*pay took effect twice[^]*2 finding/);
  expect(code).toBe(1);
});
