import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineWorkflow } from '../../src/index.ts';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';
import { openWindowed, realTokens, textOf } from './windowed.ts';

const ROWS = Array.from({ length: 3000 }, (_, n) => ({ id: n, note: n === 2500 ? 'the needle 😀' : `row ${n} 😀` }));
const [ANN, BOB] = [{ id: 'ann' }, { id: 'bob' }];
const CARD = '4111 1111 1111 1111';

/** Makes the calls that the user's message lists as JSON, and answers with the last result. */
const obey = ({ messages }) => {
  const last = messages.findLast((message) => !message.note);
  return last.role === 'user' ? calling(JSON.parse(last.content)) : last.content;
};

async function openObeying(tools, config = {}) {
  const opened = await openWindowed(obey, { tools, window: 16_000, ...config });
  const call = (name, args = {}, more = {}) => opened.say(JSON.stringify([name, args]), more);
  return { ...opened, call };
}

test('a model that has to call a tool is offered the reader only when there is something to read', async () => {
  const agent = { settings: { toolChoice: 'required' } };
  const { call, steps } = await openObeying([testTool('list', 'read', () => ROWS)], { agent });
  await call('list');
  expect(steps.map(({ tools }) => tools.map(({ name }) => name))).toEqual([['list'], ['list', 'read_artifact']]);
});

test('a result over a tenth of the window is set aside, and its reader is on offer from the start', async () => {
  const { call, steps } = await openObeying([testTool('list', 'read', () => ROWS)]);
  const { text, artifacts } = await call('list');
  expect(artifacts).toMatchObject([{ name: 'list.json', mediaType: 'application/json' }]);
  expect(text).toContain(artifacts[0].id);
  expect(text).toContain('JSON [3000 × {id: number, note: string}]');
  expect(text).toContain('{"id":0,"note":"row 0 😀"}');
  expect(realTokens(text)).toBeLessThan(800);
  expect(steps.map(({ tools }) => tools.map(({ name }) => name))).toEqual(Array(2).fill(['list', 'read_artifact']));

  const { id } = artifacts[0];
  const found = (await call('read_artifact', { id, search: 'NEEDLE' })).text;
  const [, part] = /^1 match.*\n\[part (\d+)\].*"id":2500/.exec(found);
  const read = (await call('read_artifact', { id, part: Number(part) })).text;
  expect([read.includes('the needle 😀'), read.isWellFormed(), realTokens(read) < 1600]).toEqual([true, true, true]);
  expect((await call('read_artifact', { id, part: 999 })).text).toMatch(/There are only \d+ parts/);
  expect((await call('read_artifact', { id, search: '.*' })).text).toMatch(/^0 match/);
});

test('8,000 tokens is the most that stays whole, however large the window', async () => {
  const { call } = await openObeying([testTool('words', 'read', ({ id }) => 'word '.repeat(Number(id)))], {
    window: 1e6,
  });
  expect((await call('words', { id: '7500' })).artifacts).toEqual([]);
  expect((await call('words', { id: '8500' })).artifacts).toHaveLength(1);
});

test('in a later turn, a tool gets the content for a reference, and the id for an id', async () => {
  const inputSchema = z.object({ rows: z.array(z.object({ id: z.number() })), csv: z.string(), file: z.string() });
  const take = testTool('take', 'write', undefined, { inputSchema });
  const { call } = await openObeying([testTool('list', 'read', () => ROWS), take]);
  const [{ id }] = (await call('list')).artifacts;
  await call('take', { rows: id, csv: `{{${id}}}`, file: id });
  expect(take.execute.mock.calls[0][0]).toEqual({
    rows: ROWS.map((row) => ({ id: row.id })),
    csv: JSON.stringify(ROWS),
    file: id,
  });
});

test("a workflow's result stays whole", async () => {
  const workflows = [defineWorkflow({ name: 'count', run: async (flow) => (await flow.tool('l', 'list', {})).length })];
  const { harness } = await openAgent([], { tools: [testTool('list', 'read', () => ROWS)], workflows });
  expect((await harness.execute({ workflow: 'count', input: {} })).output).toBe(3000);
});

test('a card in a result that was set aside reaches no model, whole or in part, and no user', async () => {
  const statement = `${'line\n'.repeat(5000)}card ${CARD}\n`;
  const send = testTool('send', 'write');
  const { call, steps, harness } = await openObeying([testTool('statement', 'read', () => statement), send]);
  const [{ id }] = (await call('statement', {}, { user: ANN })).artifacts;
  expect((await call('read_artifact', { id, search: '4111 11' }, { user: ANN })).text).toMatch(/^0 match/);
  expect((await call('read_artifact', { id, search: 'card' }, { user: ANN })).text).toContain('card ***1111');
  await call('send', { id: `{{${id}}}` }, { user: ANN });
  expect(JSON.stringify(send.execute.mock.calls.map(([args]) => args))).not.toContain('1111 1111');
  expect(steps.map(textOf).join()).not.toContain('1111 1111');
  await expect(harness.as(ANN).artifacts.get(id)).rejects.toMatchObject({ code: 'artifact_not_found' });
  expect((await harness.artifacts.get(id, { user: ANN })).text()).toBe(statement);
});

const save = () =>
  testTool('save', 'idempotent', (_, call) => call.artifacts.put({ name: 'a.csv', data: 'secret,\0ü' }));

onEachStore('artifacts', (newStore) => {
  test("a file is stored once, is its owner's alone, and goes with its session", async () => {
    const load = testTool('load', 'write', async ({ id }, call) => (await call.artifacts.get(id)).text());
    const { call, harness } = await openObeying([save(), load], { store: await newStore() });
    const run = await call('save', {}, { user: ANN });
    const [file] = run.artifacts;
    await call('save', {}, { user: ANN });
    expect(file).toMatchObject({ name: 'a.csv', mediaType: 'text/csv', bytes: 10 });
    expect((await harness.runs.get(run.id)).artifacts).toEqual([file]);
    expect(await harness.as(ANN).artifacts.list({ session: 's' })).toEqual([file]);
    expect((await call('load', { id: file.id }, { user: ANN, session: 'later' })).text).toBe('secret,\0ü');

    await call('save', {}, { user: BOB });
    for (const [tool, id] of [
      ['load', file.id],
      ['load', `{{${file.id}}}`],
      ['read_artifact', file.id],
    ])
      expect(await call(tool, { id }, { user: BOB })).toMatchObject({
        status: 'completed',
        text: expect.stringContaining('no artifact'),
      });
    await expect(harness.as(BOB).artifacts.get(file.id)).rejects.toMatchObject({ code: 'artifact_not_found' });
    await expect(harness.as(BOB).artifacts.get(file.id, { user: ANN })).rejects.toMatchObject({ code: 'forbidden' });

    await harness.sessions.delete('s', { user: ANN });
    await expect(harness.artifacts.get(file.id, { user: ANN })).rejects.toMatchObject({ code: 'artifact_not_found' });
  });

  test('erasing a user takes their files', async () => {
    const { call, harness } = await openObeying([save()], { store: await newStore() });
    const [{ id }] = (await call('save', {}, { user: ANN })).artifacts;
    await harness.erase(ANN);
    await expect(harness.artifacts.get(id, { user: ANN })).rejects.toMatchObject({ code: 'artifact_not_found' });
  });
});

test('neither the name nor the content of a file is on disk in the clear', async () => {
  const store = await newSqlite();
  const { call, harness } = await openObeying([save()], { store });
  await call('save');
  await harness.close();
  expect(readFileSync(store, 'latin1')).not.toMatch(/secret,|a\.csv/);
});

test('a model cannot pin over what a tool has set, nor pin without bound', async () => {
  const tools = [
    testTool('verify', 'read', (_, { state }) => state.set('verified', false)),
    testTool('show', 'read', (_, { state }) => [state.all(), state.pinned()]),
  ];
  const { call } = await openObeying(tools, { context: { pinning: true } });
  await call('verify');
  await call('pin', { key: 'verified', value: 'true' });
  await call('pin', { key: 'gone', value: 'soon' });
  await call('pin', { key: 'gone', value: 'none' });
  expect((await call('pin', { key: 'all', value: 'word '.repeat(2000) })).text).toContain('no room');
  expect(JSON.parse((await call('show')).text)).toEqual([{ verified: false }, { verified: 'true' }]);
});

test("the state is bounded, and is the session's own", async () => {
  const tools = [
    testTool('grow', 'read', ({ id }, { state }) => state.set('text', 'x'.repeat(Number(id)))),
    testTool('show', 'read', (_, { state }) => state.all()),
  ];
  const { harness, model } = await openAgent(
    byStep(calling(['grow', { id: '2' }]), calling(['grow', { id: '70000' }]), calling('show'), 'ok'),
    { tools },
  );
  await harness.execute({ input: 'Go.', session: 's' });
  expect(resultsSeen(model).slice(1)).toEqual([expect.stringContaining('over 64000'), '{"text":"xx"}']);
  await harness.execute({ input: 'Go.', session: 'other' });
  expect(textOf(model.requests[4])).toBe('Go.');
});

test('a reused session name can store artifacts again after a deletion', async () => {
  const { call, harness } = await openObeying([save()]);
  await call('save');
  await harness.sessions.delete('s');
  expect((await call('save')).artifacts).toHaveLength(1);
});

test('a tool reads the real value behind a placeholder that the model pinned', async () => {
  const show = testTool('show', 'read', (_, { state }) => state.pinned());
  const pin = ({ messages }) => calling(['pin', { key: 'card', value: `Pay with ${messages[0].content}` }]);
  const { harness } = await openAgent([pin, calling('show'), 'ok'], { tools: [show], context: { pinning: true } });
  await harness.execute({ input: CARD });
  expect(show.execute).toHaveReturnedWith({ card: `Pay with ${CARD}` });
});

test('in a small window a short result stays whole, and each part of a long one says how to go on', async () => {
  const list = testTool('list', 'read', ({ id }) => ROWS.slice(0, Number(id)));
  const { call } = await openObeying([list], { window: 4096 });
  expect((await call('list', { id: '50' })).artifacts).toEqual([]);
  const [{ id }] = (await call('list', { id: '110' }, { session: 'long' })).artifacts;
  const { text } = await call('read_artifact', { id }, { session: 'long' });
  const [, next] = /call read_artifact with (\{.*\})\.$/.exec(text);
  expect((await call('read_artifact', JSON.parse(next), { session: 'long' })).text).toMatch(/^Part 2 of/);
});
