import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readUIMessageStream } from 'ai';
import { expect, test, vi } from 'vitest';
import { AgUiRun } from '../../src/app/server/chat/ag-ui-events.ts';
import { completionOf } from '../../src/app/server/chat/completions.ts';
import { uiHistoryOf } from '../../src/app/server/chat/ui-history.ts';
import { definePlugin } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { pdfOf } from '../documents/files.ts';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../support/harness.ts';
import { onEachStore, tempFolder } from '../support/stores.ts';
import { skippingClock } from './clock.ts';

function handbook(files) {
  const folder = join(tempFolder(), 'handbook');
  mkdirSync(folder);
  for (const [name, data] of Object.entries(files)) writeFileSync(join(folder, name), data);
  return folder;
}

const TERMS = {
  'terms.pdf': pdfOf([['Welcome.'], ['The excess for burst pipes is 250 euros.'], ['Pipes are tested yearly.']]),
};
const input = 'What is the excess for burst pipes?';
const cited = {
  mark: 'S1',
  title: 'terms.pdf',
  file: 'handbook/terms.pdf',
  page: 2,
  quote: 'The excess for burst pipes is 250 euros.',
};
const lastSent = (model) => JSON.stringify(model.requests.at(-1).messages);

test('every file is read or named with its reason, and one that breaks keeps what it held', async () => {
  const { harness, logged } = await openTestHarness({ readers: { '.note': (bytes) => `Own: ${bytes.length}` } });
  const folder = handbook({
    'faq.mdx': '# Gift cards\nThey never expire.',
    'own.note': 'abc',
    'old.txt': Buffer.from('Köln', 'latin1'),
    'photo.png': Buffer.from([0x89, 0, 1]),
    'scan.pdf': pdfOf([[]]),
    'mixed.pdf': pdfOf([['Text.'], []]),
  });
  const onProgress = vi.fn();
  const { passages, skipped } = await harness.memory.load(folder, { onProgress });
  expect(passages).toBe(3);
  expect(skipped).toEqual([
    { file: 'mixed.pdf', reason: expect.stringContaining('may be scans: 2.') },
    { file: 'old.txt', reason: expect.stringContaining('not saved as UTF-8') },
    { file: 'photo.png', reason: expect.stringContaining('no reader for image/png') },
    { file: 'scan.pdf', reason: expect.stringContaining('may be a scan') },
  ]);
  expect(logged.filter(({ code }) => code === 'knowledge_skipped')).toHaveLength(4);
  expect(onProgress).toHaveBeenCalledWith({ stage: 'reading', done: 6, total: 6 });

  writeFileSync(join(folder, 'faq.mdx'), '');
  expect(await harness.memory.load(folder, { encoding: 'windows-1252' })).toMatchObject({ removed: 0 });
  for (const query of ['Köln', 'gift', 'own']) expect(await harness.memory.search(query)).toHaveLength(1);
  await harness.memory.load(folder, { roles: ['staff'] });
  expect(await harness.memory.search('gift')).toEqual([]);
});

test('each piece of a table carries its header, however wide the rows', async () => {
  const { memory } = (await openTestHarness({})).harness;
  const rows = Array.from({ length: 60 }, (_, n) => `Town${n}x;${n},50`);
  const wide = `Item,Notes,Price\nAnvil,${'very heavy '.repeat(200)},ninety\n`;
  await memory.load(handbook({ 'fees.csv': ['Fees 2026', '', 'Town;Fee', ...rows].join('\r\n'), 'wide.csv': wide }));
  expect((await memory.search('Town59x'))[0].text).toMatch(/^\| Town \| Fee \|[^]*\| Town59x \| 59,50 \|$/);
  expect((await memory.search('ninety'))[0].text).toMatch(/^Item: Anvil\n[^]*Price: ninety$/);
});

onEachStore("the config's knowledge", (newStore) => {
  test('serves every tenant, keeps to its roles and follows its files', async () => {
    const [folder, clock] = [handbook(TERMS), skippingClock()];
    const staff = { folder: handbook({ 'a.md': 'Burst pipes cost us dearly.' }), name: 'internal', roles: ['staff'] };
    const { harness, model } = await openAgent(() => 'ok', {
      store: await newStore(),
      clock,
      knowledge: [folder, staff],
    });
    for (const tenant of ['acme', 'beta']) {
      await harness.execute({ user: { id: 'ann', tenant }, input });
      expect(lastSent(model)).toMatch(/250 euros/);
      expect(lastSent(model)).not.toMatch(/dearly/);
    }
    expect(await harness.memory.list({ user: { id: 'ann', tenant: 'acme' } })).toEqual([]);
    expect(await harness.memory.search('dearly', { user: { id: 's', roles: ['staff'] } })).toHaveLength(1);

    rmSync(join(folder, 'terms.pdf'));
    writeFileSync(join(folder, 'new.md'), 'The excess is 300 euros.');
    clock.skip(11_000);
    const found = async () => (await harness.memory.search('excess')).map(({ text }) => text);
    await expect.poll(found, { timeout: 20_000 }).toEqual(['The excess is 300 euros.']);
  });
});

test('a missing folder is refused with the config', async () => {
  await expect(openAgent(() => 'ok', { knowledge: './no-such-handbook' })).rejects.toThrow('is no folder');
});

test('sources are the passages that were both given and cited, also in a later turn or from a search', async () => {
  const script = vi
    .fn()
    .mockReturnValueOnce('It is 250 euros [S1][S9].')
    .mockReturnValueOnce('Hello.')
    .mockReturnValue('是的【S1】');
  const { harness } = await openAgent(script, { knowledge: handbook(TERMS) });
  const run = await harness.execute({ session: 's', input });
  expect(run.sources).toEqual([cited]);
  expect((await harness.execute({ session: 's', input: 'Hi' })).sources).toEqual([]);
  expect((await harness.execute({ session: 's', input: 'Sure?' })).sources).toEqual([cited]);
  expect((await harness.execute({ session: 'other', input: 'Sure?' })).sources).toEqual([]);
  expect((await harness.runs.get(run.id)).sources).toEqual([cited]);

  const searching = byStep(calling(['search_knowledge', { query: 'excess' }]), '250 euros [S1].');
  const second = await openAgent(searching, { knowledge: handbook(TERMS), tools: [testTool('other', 'read')] });
  expect((await second.harness.execute({ input: 'How much?' })).sources).toEqual([cited]);
});

test("sources reach every chat protocol, with those of a provider's tools", async () => {
  const page = { title: 'Pipes', url: 'https://example.com/pipes' };
  const citing = {
    name: 'citing',
    middleware: { ask: async (_scope, question, next) => ({ ...(await next(question)), sources: [page] }) },
  };
  const { harness } = await openAgent(() => '250 euros [S1].', {
    knowledge: handbook(TERMS),
    plugins: [definePlugin(citing)],
  });
  const events = await Array.fromAsync(harness.stream({ input }));
  const { run } = events.at(-1);
  expect(events.filter(({ type }) => type === 'source').map(({ source }) => source)).toEqual([cited, page]);

  const frames = (await harness.stream({ input }).toUIResponse().text()).match(/(?<=^data: )\{.*/gm);
  const stream = ReadableStream.from(frames.map((frame) => JSON.parse(frame)));
  const parts = [
    {
      type: 'source-document',
      filename: cited.file,
      mediaType: 'application/pdf',
      providerMetadata: { longrein: { page: 2 } },
    },
    { type: 'source-url', ...page },
  ];
  expect((await Array.fromAsync(readUIMessageStream({ stream }))).at(-1).parts.slice(-2)).toMatchObject(parts);
  expect((await uiHistoryOf(harness, [run])).at(-1).parts.slice(-2)).toMatchObject(parts);

  const agUi = new AgUiRun({ threadId: 't', runId: 'r', messages: [] }, []);
  expect(events.flatMap((event) => [...agUi.eventsOf(event, run.id)])).toContainEqual({
    type: 'CUSTOM',
    name: 'source',
    value: cited,
  });
  expect(completionOf({ id: run.id, model: 'main', created: 0 }, run)).toMatchObject({
    longrein: { sources: [cited, page] },
    choices: [{ message: { annotations: [{ type: 'url_citation', url_citation: page }] } }],
  });
});

test("an answer that passes on its delegates' marks has their sources", async () => {
  const knowledge = handbook({ ...TERMS, 'pets.md': 'Dogs are insured up to 900 euros.' });
  const citing = scriptedModel(({ messages }) => `See ${/cite as (\[\w+\])/.exec(messages[0].content)![1]}.`);
  const front = scriptedModel([
    calling(['ask_expert', { task: input }], ['ask_expert', { task: 'Are dogs insured?' }]),
    ({ messages }) => `${messages.at(-2).content} ${messages.at(-1).content} Also [D1S2] and [S1].`,
  ]);
  const { harness } = await openTestHarness({
    knowledge,
    models: { citing, front },
    agents: {
      main: { model: 'front', instructions: 'Help.', agents: ['expert'], memory: false },
      expert: { model: 'citing', instructions: 'Know.' },
    },
  });
  const { sources } = await harness.execute({ agent: 'main', input: 'Ask' });
  expect(sources).toEqual([
    { ...cited, mark: 'D1S1' },
    expect.objectContaining({ mark: 'D2S1', file: 'handbook/pets.md' }),
  ]);
});
