// What follows from the routes: the OpenAPI document, the client, and what the compiler refuses.
import { expect, test } from 'vitest';
import { routes } from '../../scripts/reference/api.js';
import { collectRoutes } from '../../src/app/server/routes/routes.ts';
import { createClient } from '../../src/client/index.ts';
import { route } from '../../src/kernel/plugin/route.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { serveAgent } from './support.ts';

const listed = routes.filter(({ unlisted }) => !unlisted);

test.each(listed)('the client calls $method $path as $name', async ({ name, method, path }) => {
  const sent = [];
  const fetch = async (url, init) => (sent.push(`${init.method} ${url}`), new Response(null, { status: 418 }));
  const call = name.split('.').reduce((group, key) => group[key], createClient({ url: '', fetch }));
  const result = call(...(path.match(/:\w+/g) ?? []).map(() => 'a/b'), ...(name === 'execute' ? [{}] : []));
  await expect(result.next?.() ?? result).rejects.toMatchObject({ status: 418 });
  expect(sent).toEqual([`${method} ${path.replaceAll(/:\w+/g, 'a%2Fb')}`]);
});

test('a method sends its arguments where its route reads them, and gives JSON, a file or a stream', async () => {
  const { url, harness } = await serveAgent(byStep('Hello.'), { roles: { admin: ['*'] } });
  const client = createClient({ url, token: await harness.token({ id: 'sam', roles: ['admin'] }) });
  const run = await client.execute({ input: 'Hi', session: 's' });
  expect(await client.feedback.give(run.id, { score: 1 })).toMatchObject({ runId: run.id, score: 1 });
  expect(await client.stateAt(run.id, 1)).toMatchObject({ step: 1 });
  expect(await (await client.audit.export({ format: 'csv' })).text()).toContain(run.id);
  const question = { model: 'main', messages: [{ role: 'user', content: 'Hi' }] };
  expect(await client.openai.complete(question)).toMatchObject({ object: 'chat.completion' });
  expect(await (await client.openai.complete({ ...question, stream: true })).text()).toContain('data: [DONE]');
  expect(await client.ui.stream('main', 'other')).toBeUndefined();
  await expect(client.runs.list({}, { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
});

test('the OpenAPI document has every field of a run and of its wait', async () => {
  const refund = testTool('refund', 'write', undefined, { approval: true });
  const { signIn } = await serveAgent(byStep(calling('refund'), 'Paid.'), { tools: [refund] });
  const { json } = await signIn({ id: 'ann' });
  const { Run, Wait } = (await json('/openapi.json')).components.schemas;
  const run = await json('/v1/runs', { input: 'Refund' });
  const rare = ['version', 'startsAt', 'parentRunId', 'sensitive', 'stage', 'progress'];
  expect(Object.keys(Run.properties)).toEqual(expect.arrayContaining([...Object.keys(run), ...rare]));
  expect(Object.keys(Wait.properties)).toEqual(expect.arrayContaining([...Object.keys(run.waits[0]), 'credential']));
});

test.each([
  [{ path: '/v1/runs/:run' }, '"server" and "shop" both have a route GET /v1/runs/:id'],
  [{ path: '/v1/orders', name: 'runs.list' }, '"server" and "shop" both have a route "runs.list"'],
])("a plug-in's route cannot take another's place: %j", async (fields, message) => {
  const shop = { name: 'shop', routes: () => [route({ method: 'GET', summary: '', handle() {}, ...fields })] };
  await expect(collectRoutes([shop])).rejects.toThrow(message);
});
