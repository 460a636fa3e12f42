import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';
import { exampleWith } from './pages.ts';

test('the example of a plug-in works as its page says', async () => {
  const code = exampleWith("name: 'lockout'");
  const file = join(tempFolder(), 'lockout.ts');
  const [longrein, zod] = [new URL('../../src/index.ts', import.meta.url), import.meta.resolve('zod')];
  writeFileSync(file, code.replace("'longrein'", `'${longrein}'`).replace("'zod'", `'${zod}'`));
  const checkPin = testTool('check_pin', 'read', () => 'wrong');
  const guesses = ['1', '2', '3'].map((id) => ['check_pin', { id }]);
  const config = { plugins: [file], pinTries: 2, tools: [checkPin], roles: { staff: ['lockouts:read'] } };
  const { harness, model } = await openAgent(byStep(calling(...guesses), 'Sorry.'), config);

  const run = await harness.execute({ agent: 'main', user: { id: 'ana', tenant: 'bank' }, input: 'Try these.' });
  expect(resultsSeen(model)).toEqual(['wrong', 'wrong', expect.stringContaining('Too many tries')]);
  expect(await harness.replay(run.id)).toMatchObject({ same: true });
  await harness.work({ until: 'idle' });

  async function lockoutsFor(user) {
    const headers = { authorization: `Bearer ${await harness.token({ id: 'bob', ...user })}` };
    const response = await harness.handler()(new Request('http://localhost/v1/lockouts', { headers }));
    return response.ok ? response.json() : response.status;
  }
  expect(await lockoutsFor({ tenant: 'bank', roles: ['staff'] })).toEqual([run.id]);
  expect(await lockoutsFor({ tenant: 'other', roles: ['staff'] })).toEqual([]);
  expect(await lockoutsFor({ tenant: 'bank' })).toBe(403);
});
