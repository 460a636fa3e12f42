import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../support/stores.ts';
import { serveAgent } from './support.ts';

const roles = { admin: ['prompts:*', 'tools:write', 'evals:read'] };
const admin = (tenant?: string) => ({ id: 'admin', tenant, roles: ['admin'] });

test("a tenant's prompt is its own, and it can follow the shared one again", async () => {
  const prompts = tempFolder();
  writeFileSync(join(prompts, 'help.md'), 'Shared one.');
  const { harness, model } = await serveAgent(() => 'Yes.', { roles, prompts, agent: { prompt: 'help' } });
  const [acme, globex] = [harness.as(admin('acme')).prompts, harness.as(admin('globex')).prompts];
  async function promptOf(tenant) {
    await harness.execute({ input: 'Hi', user: { id: 'ann', tenant } });
    return model.requests.at(-1).instructions.split('\n')[0];
  }
  await acme.publish('help', 'Acme only.');
  await acme.publish('scenarios/sale', 'Half price.');
  await harness.as(admin()).prompts.publish('help', 'Shared two.');
  expect([await promptOf('acme'), await promptOf('globex')]).toEqual(['Acme only.', 'Shared two.']);
  expect((await globex.list()).map(({ name }) => name)).toEqual(['help']);
  expect((await globex.get('help')).text).toBe('Shared two.');
  await expect(globex.rollback('help')).rejects.toMatchObject({ code: 'no_earlier_version' });
  const sale = (tenant) => harness.execute({ input: 'Hi', scenario: 'sale', user: { id: 'ann', tenant } });
  expect((await sale('acme')).status).toBe('completed');
  await expect(sale('globex')).rejects.toMatchObject({ code: 'invalid_task' });
  await acme.rollback('help');
  expect(await promptOf('acme')).toBe('Shared two.');
});

test("a tenant's declarations and secrets are its own", async () => {
  const service = createServer((request, response) => response.end(request.url));
  await once(service.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (service.close().closeAllConnections(), void vi.unstubAllEnvs()));
  vi.stubEnv('ACME_KEY', 'made-up-key');
  const host = `127.0.0.1:${service.address().port}`;
  const tools = {
    folder: tempFolder(),
    hosts: [host],
    secrets: ['SHARED_KEY'],
    tenants: { acme: { secrets: ['ACME_KEY'] } },
  };
  const { signIn } = await serveAgent([], { roles, console: { tools } });
  const [acme, globex] = [await signIn(admin('acme')), await signIn(admin('globex'))];
  const put = async ({ send }, name, key) => {
    const http = { url: `http://${host}/${name}`, headers: { 'x-key': key } };
    const text = JSON.stringify({ name, description: 'Looks up.', shown: true, http });
    return (await send('/v1/declarations/crm', { text }, { method: 'PUT' })).status;
  };
  expect(await put(globex, 'theirs', '${ACME_KEY}')).toBe(400);
  expect(await put(globex, 'theirs', '${SHARED_KEY}')).toBe(400);
  expect([await put(acme, 'ours', '${ACME_KEY}'), await put(globex, 'theirs', 'plain')]).toEqual([200, 200]);
  await acme.send('/v1/declarations/crm', { agents: ['main'] }, { method: 'PATCH' });
  expect(await globex.json('/v1/declarations')).toMatchObject({ secrets: [], declarations: [{ tools: ['theirs'] }] });
  await globex.send('/v1/declarations/crm', undefined, { method: 'DELETE' });
  expect(await acme.json('/v1/tools/ours', {})).toBe('/ours');
  expect((await globex.send('/v1/tools/ours', {})).status).toBe(404);
});

test('a tenant reads its own cases of a report', async () => {
  const { harness } = await serveAgent(() => 'Yes.', { roles });
  const caseOf = (tenant, contains) => ({
    name: tenant,
    input: 'Hi',
    user: { id: 'ann', tenant },
    expect: { contains },
  });
  const report = await harness.evals.run([caseOf('acme', 'Yes'), caseOf('globex', 'No')]);
  await harness.evals.save(report);
  const evalsOf = (tenant) => harness.as(admin(tenant)).evals;
  expect(await evalsOf('acme').get(report.id)).toMatchObject({ passRate: 1, cases: [{ name: 'acme' }] });
  expect((await evalsOf(undefined).get(report.id)).cases).toHaveLength(2);
  expect(await evalsOf('initech').list()).toEqual([]);
  await expect(evalsOf('initech').get(report.id)).rejects.toMatchObject({ code: 'eval_not_found' });
});

test("a tenant's canary is compared with the shared prompt, on its own runs", async () => {
  const prompts = tempFolder();
  writeFileSync(join(prompts, 'help.md'), 'Shared.');
  const { harness, model } = await serveAgent(() => 'Yes.', { roles, prompts, agent: { prompt: 'help' } });
  const acme = harness.as(admin('acme'));
  await acme.prompts.publish('help', 'Trial.', { canary: 0.5 });
  for (let count = 0; count < 24; count++)
    await harness.execute({ input: 'Hi', user: { id: 'ann', tenant: count < 20 ? 'acme' : 'globex' } });
  const tried = model.requests.filter(({ instructions }) => instructions.includes('Trial.')).length;
  const { stable, canary } = await acme.compare('help');
  expect([stable.failures.of, canary.failures.of]).toEqual([20 - tried, tried]);
  await expect(harness.as(admin('globex')).compare('help')).rejects.toMatchObject({ code: 'no_canary' });
});
