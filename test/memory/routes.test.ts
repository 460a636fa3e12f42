import { expect, test } from 'vitest';
import { serveAgent } from '../server/support.ts';

test('over HTTP a user adds, finds, corrects, exports and forgets their own memories only', async () => {
  const { signIn } = await serveAgent([]);
  const [ann, bob] = [await signIn({ id: 'ann' }), await signIn({ id: 'bob' })];
  const relations = [{ from: 'boiler', type: 'in', to: 'flat 3' }];
  const { id } = await ann.json('/v1/memory', { text: 'The boiler leaks', at: '2026-01-05', relations });
  const path = `/v1/memory/${id}`;

  expect(await ann.json('/v1/memory/search', { query: 'boilers' })).toMatchObject([{ id, source: { by: 'user' } }]);
  expect(await ann.json('/v1/memory/graph', { from: 'flat 3' })).toMatchObject(relations);
  expect(await bob.json('/v1/memory')).toEqual([]);
  expect((await bob.send(path)).status).toBe(404);
  expect((await bob.send('/v1/memory', { text: 'x', user: { id: 'ann' } })).status).toBe(400);
  expect((await bob.send('/v1/memory', { text: 'x', verified: true })).status).toBe(403);

  await ann.send(path, { text: 'The tap leaks' }, { method: 'PATCH' });
  expect(await ann.json('/v1/memory?limit=5&since=2026-01-01')).toMatchObject([{ text: 'The tap leaks', version: 2 }]);
  expect((await ann.json('/v1/memory/export'))['@graph']).toHaveLength(2);
  expect(await ann.json(path, undefined, { method: 'DELETE' })).toEqual({ forgotten: 1 });
  expect((await ann.json('/openapi.json')).paths).toHaveProperty(['/v1/memory/{id}']);
});
