import { validate } from '@readme/openapi-parser';
import { expect, test, vi } from 'vitest';
import { byStep, calling, testTool } from '../support/harness.ts';
import { allEvents, AS_EVENTS, serveAgent, textOf } from './support.ts';

const ANN = { id: 'ann' };

test('a run is answered whole, queued or streamed', async () => {
  const { signIn } = await serveAgent(byStep(calling('look'), 'It is here.'), { tools: [testTool('look', 'read')] });
  const ann = await signIn(ANN);
  expect(await ann.json('/v1/runs', { input: 'Hi' })).toMatchObject({
    status: 'completed',
    text: 'It is here.',
    user: ANN,
  });

  const queued = await ann.send('/v1/runs', { input: 'Hi' }, { headers: { prefer: 'respond-async' } });
  expect([queued.status, (await queued.json()).status]).toEqual([202, 'queued']);
  const followed = await allEvents(ann.send(`${queued.headers.get('location')}/events`));
  await vi.waitFor(async () => expect((await ann.json(queued.headers.get('location'))).status).toBe('completed'));

  const streamed = await allEvents(ann.send('/v1/runs', { input: 'Hi' }, AS_EVENTS));
  const outline = (events) => events.filter(({ type }) => type !== 'text.delta').map(({ id, type }) => `${id} ${type}`);
  expect(outline(streamed)).toEqual([
    '1.0.0 run.started',
    '2.0.0 step.finished',
    '3.0.0 tool.started',
    '4.0.0 tool.finished',
    '5.0.0 step.finished',
    '5.0.0.end run.finished',
  ]);
  expect(outline(followed)).toEqual(outline(streamed));
  expect([textOf(streamed), textOf(followed)]).toEqual(['It is here.', 'It is here.']);
});

test('the OpenAPI document is valid', async () => {
  const { signIn } = await serveAgent([]);
  const document = await (await signIn(ANN)).json('/openapi.json');
  expect(document.paths['/v1/runs/{id}'].get.responses['2XX'].content['application/json'].schema).toEqual({
    $ref: '#/components/schemas/Run',
  });
  expect(await validate(document)).toMatchObject({ valid: true });
});

test('the audit is exported, and a user erased, within the tenant', async () => {
  const { signIn } = await serveAgent(() => 'Hello.', { roles: { admin: ['*'] } });
  const [ann, stranger] = [await signIn({ ...ANN, tenant: 'a' }), await signIn({ id: 'zed', tenant: 'b' })];
  for (const user of [ann, stranger]) await user.json('/v1/runs', { input: 'Hi' });
  const { send } = await signIn({ id: 'sam', tenant: 'a', roles: ['admin'] });
  const csv = await (await send('/v1/audit/export?format=csv')).text();
  expect([csv.includes('ann'), csv.includes('zed')]).toEqual([true, false]);
  expect((await send('/v1/audit/export?since=yesterday')).status).toBe(400);
  for (const id of ['ann', 'zed']) await send(`/v1/users/${id}`, undefined, { method: 'DELETE' });
  expect([(await ann.send('/v1/runs')).status, (await stranger.json('/v1/runs')).length]).toEqual([401, 1]);
});
