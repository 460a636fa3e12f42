import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { defineWorkflow, ModelError } from '../../src/index.ts';
import { openSql } from '../audit/support.ts';
import { serveAgent } from '../server/support.ts';
import { onEachStore, tempFolder } from '../support/stores.ts';
import { serveShop } from './shop.ts';

const roles = { staff: ['runs:read', 'runs:manage', 'evals:run', 'metrics:read'] };
const SAM = { id: 'sam', roles: ['staff'] };
const refusal = () => new ModelError('bad_model_request', 'The provider refused the request.', 'Check the settings.');

test('a run that failed twice and was resumed replays the same', async () => {
  let tries = 0;
  const { harness, signIn } = await serveAgent(() => (++tries < 3 ? refusal() : 'Done.'), { roles });
  const staff = await signIn(SAM);
  const { id } = await harness.execute({ input: 'Hi' });
  for (const status of ['failed', 'completed']) {
    expect(await staff.json(`/v1/runs/${id}/resume`, {})).toMatchObject({ status });
    expect(await staff.json(`/v1/runs/${id}/replay`, {})).toMatchObject({ same: true });
  }
});

test('a workflow whose code was mended before its resume replays the same', async () => {
  let isBroken = true;
  const sum = defineWorkflow({
    name: 'sum',
    run() {
      if (isBroken) throw new Error('A slip.');
      return 3;
    },
  });
  const { harness } = await serveAgent(() => 'Unused.', { workflows: [sum] });
  const { id, status } = await harness.execute({ workflow: 'sum', input: {} });
  isBroken = false;
  expect([status, (await harness.resume(id)).output]).toEqual(['failed', 3]);
  expect(await harness.replay(id)).toMatchObject({ same: true });
});

test('staff resume a run with a higher limit, and its user may not', async () => {
  const { harness, signIn } = await serveShop({ roles });
  const [staff, ana] = [await signIn(SAM), await signIn({ id: 'ana' })];
  const { id, error } = await harness.execute({ input: 'Refund it', user: { id: 'ana' }, limits: { steps: 1 } });
  expect(error.code).toBe('steps_limit');
  expect((await ana.send(`/v1/runs/${id}/resume`, { limits: { steps: 9 } })).status).toBe(403);
  expect((await staff.send(`/v1/runs/${id}/resume`, { limits: { steps: 0 } })).status).toBe(400);
  expect(await staff.json(`/v1/runs/${id}/resume`, { limits: { steps: 9 } })).toMatchObject({
    status: 'waiting',
    steps: 3,
  });
  expect(await staff.json(`/v1/runs/${id}/replay`, {})).toMatchObject({ same: true });
});

test('a run whose limit was raised while it waited replays the same', async () => {
  const { harness } = await serveShop();
  const { id, waits } = await harness.execute({ input: 'Refund it', limits: { steps: 3 } });
  await harness.resume(id, { limits: { steps: 9 } });
  await harness.decide(waits[0].id, { operator: true, action: 'approve' });
  expect(await harness.replay(id)).toMatchObject({ same: true, steps: 4 });
});

test("a fork's instructions replace the agent's versioned prompt", async () => {
  const prompts = tempFolder();
  writeFileSync(join(prompts, 'main.md'), 'Always refund.');
  const agent = { prompt: 'main', instructions: 'Be brief.' };
  const { harness, signIn, model } = await serveAgent(() => 'Done.', { roles, prompts, agent });
  const { id } = await harness.execute({ input: 'Hi' });
  await (await signIn(SAM)).json(`/v1/runs/${id}/fork`, { instructions: 'Never refund.' });
  expect(model.requests.map(({ instructions }) => instructions)).toEqual([
    'Always refund.\n\nBe brief.',
    'Never refund.',
  ]);
});

test('a second rating keeps the comment, unless it has another or an empty one', async () => {
  const { harness, signIn } = await serveAgent(() => 'Done.', { roles });
  const staff = await signIn(SAM);
  const path = `/v1/runs/${(await harness.execute({ input: 'Hi' })).id}/feedback`;
  const after = async (rating) =>
    (await staff.json(path, rating), await staff.json(path)).map((each) => [each.score, each.comment]);
  expect(await after({ score: 0, comment: 'Curt.' })).toEqual([[0, 'Curt.']]);
  expect(await after({ score: 1 })).toEqual([[1, 'Curt.']]);
  expect(await after({ score: 1, comment: '' })).toEqual([[1, undefined]]);
});

test('a model that refuses every request is not shown as healthy', async () => {
  const { harness, signIn } = await serveAgent(refusal, { roles });
  const staff = await signIn(SAM);
  expect((await staff.json('/v1/overview')).process.models).toMatchObject([{ health: 'unused', tries: 0 }]);
  await Promise.all(Array.from({ length: 30 }, () => harness.execute({ input: 'Hi' })));
  expect((await staff.json('/v1/overview')).process.models).toMatchObject([
    { health: 'failing', successRate: 0, failures: 30 },
  ]);
});

onEachStore('the overview', (newStore) => {
  test("counts a whole 24 hours of the tenant's runs, without forks and evals", async () => {
    const store = await newStore();
    const { harness, signIn } = await serveShop({ store, roles });
    const query = await openSql(store);
    for (const minutes of [24 * 60 - 2, 24 * 60 + 2]) {
      const { id } = await harness.execute({ input: 'Quote this' });
      await query(`UPDATE longrein_runs SET created_at = created_at - ${minutes * 60_000} WHERE id = ?`, id);
    }
    await harness.execute({ input: 'Quote this', user: { id: 'u', tenant: 'other' } });
    const waiting = await harness.execute({ input: 'Refund it' });
    expect(await harness.fork(waiting.id)).toMatchObject({ status: 'waiting' });
    await harness.evals.run([{ name: 'quotes', input: 'Quote this' }]);
    const { runs, openWaits } = await (await signIn(SAM)).json('/v1/overview');
    expect([runs.byStatus, openWaits]).toEqual([{ completed: 1, waiting: 1 }, { approval: 1 }]);
    expect(runs.byHour.map(({ total }) => total)).toEqual([1, ...Array.from({ length: 22 }, () => 0), 1]);
  });
});
