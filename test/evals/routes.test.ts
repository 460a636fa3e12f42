import { expect, test } from 'vitest';
import { serveAgent } from '../server/support.ts';

test("users give feedback, and only their tenant's staff replay and fork", async () => {
  const roles = { staff: ['runs:read', 'evals:read', 'evals:run'] };
  const { signIn, harness } = await serveAgent(({ instructions }) => instructions, { roles });
  const ann = await signIn({ id: 'ann', tenant: 'a' });
  const staff = await signIn({ id: 'sam', tenant: 'a', roles: ['staff'] });
  const stranger = await signIn({ id: 'sam', tenant: 'b', roles: ['staff'] });
  const path = `/v1/runs/${(await harness.execute({ input: 'Hi', user: { id: 'ann', tenant: 'a' } })).id}`;

  await ann.send(`${path}/feedback`, { score: 1 });
  expect(await staff.json(`${path}/feedback`)).toMatchObject([{ score: 1, from: 'user' }]);
  expect(await staff.json(`${path}/replay`, {})).toMatchObject({ same: true });
  expect(await staff.json(`${path}/steps/1`)).toMatchObject({ instructions: 'Help.' });
  expect(await staff.json(`${path}/fork`, { instructions: 'Other.' })).toMatchObject({ text: 'Other.' });
  expect(await staff.json('/v1/evals')).toEqual([]);
  expect((await staff.send(`${path}/fork`, { writes: true })).status).toBe(400);
  expect((await ann.send(`${path}/fork`, {})).status).toBe(403);
  expect((await stranger.send(`${path}/fork`, {})).status).toBe(404);
});
