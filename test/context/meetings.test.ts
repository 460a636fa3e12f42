// Where masking meets artifacts, fallbacks, stages, children and direct calls.
import ExcelJS from 'exceljs';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { ToolError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { openTools } from '../sandbox/open-tools.ts';
import { calling, openAgent, openTestHarness, resultsSeen, testTool, withoutAdvice } from '../support/harness.ts';

const CARD = '5555555555554444';
const ann = { id: 'ann', roles: ['customer'] };
const exporting = () =>
  testTool('export', 'read', (_, { artifacts }) => artifacts.put({ name: 'a.json', data: `[{"card":${CARD},"n":1}]` }));
const reading = (name, more) =>
  testTool(name, 'read', async ({ id }, { artifacts }) => JSON.parse((await artifacts.get(id)).text()), more);

test('an outgoing tool is refused a file with a value, unless `reveal` lists the field of its id', async () => {
  const tools = [
    reading('send', { outgoing: true }),
    reading('pay', { outgoing: true, reveal: ['id'] }),
    reading('own'),
  ];
  const { call } = await openTools([exporting(), ...tools]);
  const { id } = (await call('export')).json();
  expect((await call('send', { id })).error).toMatch(/a.json cannot be used.*`reveal` of send/);
  for (const { name, execute } of tools.slice(1)) {
    await call(name, { id });
    expect(await execute.mock.results[0].value).toEqual([{ card: Number(CARD), n: 1 }]);
  }
});

test("a workbook is refused a value that is not the user's own, unless `reveal` allows it", async () => {
  const exportWith = async (more) => {
    const { call, fileOf } = await openTools([exporting(), { use: 'workbook', ...more }]);
    return { fileOf, ...(await call('make_workbook', { artifact: (await call('export')).json().id })) };
  };
  expect((await exportWith({})).error).toContain('the user may not see');
  const { run, fileOf } = await exportWith({ reveal: ['artifact'] });
  const book = await new ExcelJS.Workbook().xlsx.load(await fileOf(run.artifacts[0]));
  expect(book.worksheets[0].getRow(2).values.slice(1).map(String)).toEqual([CARD, '1']);
});

test("a fallback's result loses what the first tool keeps back", async () => {
  const marks = { fallback: 'spare', sensitive: ['passport'], fieldPermissions: { salary: 'pay:read' } };
  const first = testTool('first', 'read', () => Promise.reject(new ToolError('Down.')), marks);
  const spare = testTool('spare', 'read', () => ({ passport: 'X1234567', salary: 77 }), { sensitive: ['passport'] });
  const pay = testTool('pay', 'write');
  const useIt = ({ messages }) => calling(['pay', { id: JSON.parse(withoutAdvice(messages.at(-1).content)).passport }]);
  const { harness, model } = await openAgent([calling('first'), useIt, 'Done.'], { tools: [first, spare, pay] });
  await harness.execute({ input: 'Go.' });
  expect(JSON.parse(resultsSeen(model)[0])).toEqual({ passport: expect.stringMatching(/^\[FIELD#/) });
  expect(pay.execute.mock.calls[0][0]).toEqual({ id: 'X1234567' });
});

test("a run's progress shows no raw value of the session's state", async () => {
  const keep = testTool('keep', 'read', (_, { state }) => state.set('card', CARD));
  const { harness } = await openAgent([calling('keep'), 'Done.'], { tools: [keep], agent: { stages: { only: {} } } });
  const run = await harness.execute({ input: 'Go.', user: ann });
  expect(run.progress.variables).toEqual({ card: '***4444' });
  expect(JSON.stringify([await harness.runs.list(), await harness.runs.events(run.id)])).not.toContain(CARD);
});

test("a user's direct call is masked, also when its run is read, and the operator's is not", async () => {
  const record = { card: CARD, pin: '12', name: 'Ann' };
  const { harness } = await openAgent([], { tools: [testTool('find', 'read', () => record, { sensitive: ['pin'] })] });
  const shown = { card: '***4444', pin: '***', name: 'Ann' };
  expect(await harness.as(ann).tools.call('find')).toEqual(shown);
  expect((await harness.as(ann).runs.list())[0].output).toEqual(shown);
  expect(await harness.tools.call('find', {}, { user: ann })).toEqual(record);
});

test("a user's direct call gets past neither an agent's rules nor its stages", async () => {
  const refund = testTool('refund', 'write', undefined, { inputSchema: z.object({ amount: z.number() }) });
  const close = testTool('close', 'write', undefined, { permissions: ['close'] });
  const agent = {
    guardrails: { calls: [{ tools: ['refund'], field: 'amount', max: 100 }] },
    stages: { verify: { tools: ['refund'], next: ['act'] }, act: { tools: ['close'] } },
  };
  const { harness } = await openAgent([], { tools: [refund, close], agent, roles: { customer: ['close'] } });
  const { tools } = harness.as(ann);
  await expect(tools.call('refund', { amount: 5000 })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(tools.call('close')).rejects.toMatchObject({ code: 'unknown_tool' });
  expect(await tools.call('refund', { amount: 50 })).toBe('done');
});

test("a child's files are among its parent's", async () => {
  const model = scriptedModel([calling(['ask_clerk', { task: 'Export.' }]), calling('export'), 'Made.', 'Done.']);
  const agent = { model: 'model', instructions: 'Help.' };
  const agents = {
    front: { ...agent, agents: ['clerk'] },
    clerk: { ...agent, description: 'Exports.', tools: ['export'] },
  };
  const { harness } = await openTestHarness({ models: { model }, tools: [exporting()], agents });
  expect((await harness.execute({ agent: 'front', input: 'Go.' })).artifacts).toMatchObject([{ name: 'a.json' }]);
});

test('a short marked value is hidden from an approver and in events, and survives an edit', async () => {
  const inputSchema = z.object({ pin: z.string(), cvv: z.number(), count: z.number() });
  const unlock = testTool('unlock', 'write', undefined, { inputSchema, approval: true, sensitive: ['pin', 'cvv'] });
  const given = { pin: '9173', cvv: 482, count: 482 };
  const { harness } = await openAgent([calling(['unlock', given]), 'Done.'], { tools: [unlock] });
  const { id, waits } = await harness.execute({ input: 'Go.' });
  expect(waits[0].args).toEqual({ pin: '***', cvv: '***', count: 482 });
  await harness.decide(waits[0].id, { action: 'approve', args: { ...waits[0].args, count: 1 }, operator: true });
  expect(unlock.execute.mock.calls[0][0]).toEqual({ ...given, count: 1 });
  expect(JSON.stringify(await harness.runs.events(id))).not.toMatch(/"9173|cvv\\?":482/);
});

test("an attachment's name reaches no model raw", async () => {
  const { harness, model } = await openAgent(['Read.']);
  await harness.execute({
    input: 'Go.',
    attachments: [{ name: `${CARD}.txt`, mediaType: 'text/plain', data: Buffer.from('a') }],
  });
  expect(JSON.stringify(model.requests)).not.toContain(CARD);
});

test.each([
  [['{"n":1,"note":"gu\\u0061rantee"}'], 'stopped'],
  [['{"n":1,"note":"We\\nguarantee"}'], 'stopped'],
  [['```json\n{"n":9,"note":""}\n```'], 'stopped'],
  [['```json\n{n: 1, note: ""}\n```'], 'completed'],
  [['Sure!', '{"n":1,"note":""}'], 'completed'],
])('output guardrails judge the structured output of %j as it will be read', async (script, status) => {
  const outputSchema = z.object({ n: z.number(), note: z.string() });
  const guardrails = { output: [{ forbid: ['guarantee'] }, { field: 'n', max: 5 }] };
  const { harness } = await openAgent(script, { agent: { outputSchema, guardrails } });
  expect((await harness.execute({ input: 'Go.' })).status).toBe(status);
});
