import { expect, test, vi } from 'vitest';
import { byStep, calling, openAgent, openTestHarness, resultsSeen, testTool } from '../../../test/support/harness.ts';
import { newSqlite } from '../../../test/support/stores.ts';

const described = (name, description, more = {}) => testTool(name, 'read', () => name, { description, ...more });
const fillers = Array.from({ length: 60 }, (_, at) => described(`filler_${at}`, 'Does nothing of note.'));
const tools = [
  described('getWeather', 'The forecast for a city.'),
  described('query_sales', '查询本周的销售额和订单数量'),
  described('weather_secrets', 'The forecast for staff.', { authRequired: true }),
  ...fillers,
];
const namesOf = (list) => list.map(({ name }) => name);
const offers = (model) => model.requests.map((request) => namesOf(request.tools));

test.each([
  ['what are the forecasts', 'getWeather'],
  ['上周销售额是多少', 'query_sales'],
  ['filler_7', 'filler_7'],
  ['can you please', undefined],
  ['', undefined],
])('%j finds %s first', async (query, name) => {
  const { harness } = await openTestHarness({ tools });
  expect((await harness.tools.search(query))[0]?.name).toBe(name);
});

test('with many tools the model gets a search, and then what it found, after a restart too', async () => {
  const script = byStep(calling(['search_tools', { query: 'weather' }]), calling('getWeather'), 'Sunny.');
  const config = { tools, store: await newSqlite(), agent: { toolSearch: { always: ['filler_1'] } } };
  const first = await openAgent(script, config);
  await first.harness.execute({ input: 'Weather?', session: 's' });
  const after = ['filler_1', 'search_tools', 'getWeather', 'read_artifact'];
  expect(offers(first.model)).toEqual([['filler_1', 'search_tools', 'read_artifact'], after, after]);
  expect(resultsSeen(first.model)).toEqual([
    '[{"name":"getWeather","description":"The forecast for a city."}]',
    'getWeather',
  ]);
  await first.harness.close();

  const second = await openAgent(['Still sunny.'], config);
  await second.harness.execute({ input: 'And now?', session: 's' });
  expect(offers(second.model)).toEqual([after]);
});

test("the search finds only the agent's own tools", async () => {
  const script = [calling(['search_tools', { query: 'weather' }]), 'None.'];
  const { harness, model } = await openAgent(script, { tools, agent: { tools: ['filler_*'] } });
  await harness.execute({ input: 'Weather?' });
  expect(resultsSeen(model)).toEqual(['No tool fits. Try other words.']);
});

test('few tools, or all with the search off, or the one that is demanded, are offered', async () => {
  for (const [agent, count] of [
    [{ tools: ['filler_1*'] }, 11],
    [{ toolSearch: false }, 62],
    [{ settings: { toolChoice: { name: 'getWeather' } } }, 2],
  ]) {
    const { harness, model } = await openAgent(['Hi.'], { tools, agent });
    await harness.execute({ input: 'Hi' });
    expect(offers(model)[0].filter((name) => name !== 'read_artifact')).toHaveLength(count);
  }
});

test('an embedder finds by meaning and embeds each tool once; when it fails, words decide', async () => {
  const vectorOf = (text) => Float32Array.from(/umbrella|city/.test(text) ? [1, 0] : [0, 1]);
  const embed = vi.fn(async (texts) => texts.map(vectorOf));
  const { harness, logged } = await openTestHarness({ tools, embedder: { id: 'scripted', embed } });
  embed.mockRejectedValueOnce(new Error('down')).mockRejectedValueOnce(new Error('down'));
  expect(namesOf(await harness.tools.search('forecast'))).toEqual(['getWeather']);
  expect(logged.map(({ code }) => code)).toEqual(['tool_search_degraded']);

  expect(namesOf(await harness.tools.search('umbrella', { limit: 1 }))).toEqual(['getWeather']);
  embed.mockClear();
  await harness.tools.search('umbrella');
  expect(embed.mock.calls.map(([texts]) => texts)).toEqual([['umbrella']]);
});

test('an embedder never sees a sensitive value, from a caller or from the model', async () => {
  const embed = vi.fn(async (texts) => texts.map(() => Float32Array.from([1])));
  const echo = ({ messages }) => calling(['search_tools', { query: messages.at(-1).content }]);
  const agent = { guardrails: { offTopic: false } };
  const { harness } = await openAgent([echo, 'Done.'], { tools, agent, embedder: { id: 'scripted', embed } });
  await harness.execute({ input: '4111111111111111' });
  await harness.tools.search('block 4111111111111111');
  const queries = embed.mock.calls.flatMap(([texts]) => (texts.length === 1 ? texts : []));
  expect(queries).toEqual(Array(2).fill(expect.not.stringContaining('41111111')));
});
