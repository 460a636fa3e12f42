import { expect, test } from 'vitest';
import { openTestHarness } from '../../../test/support/harness.ts';
import { deploy } from '../../app/harness.ts';
import { scriptedModel } from '../../testing/index.ts';

const models = () => Object.fromEntries(['big', 'small', 'top'].map((name) => [name, scriptedModel(() => name)]));
const main = { model: 'big', instructions: 'Help.' };
const agents = { main, faq: main, staged: { ...main, stages: { triage: {} } } };

test('the first rule that holds picks the model, by agent, stage or function, and is journaled', async () => {
  const rules = [
    { when: ({ user }) => user.roles?.includes('vip'), model: 'top' },
    { agent: 'faq', model: 'cheap' },
    { stage: 'triage', model: 'small' },
  ];
  const { harness } = await openTestHarness({ models: models(), agents, tiers: { cheap: 'small', rules } });
  const tasks = [
    { agent: 'main' },
    { agent: 'faq' },
    { agent: 'staged' },
    { agent: 'faq', user: { id: 'u', roles: ['vip'] } },
  ];
  const runs = await Promise.all(tasks.map((task) => harness.execute({ input: 'Go', ...task })));

  expect(runs.map(({ text }) => text)).toEqual(['big', 'small', 'small', 'top']);
  expect(await harness.runs.events(runs[1].id)).toContainEqual(
    expect.objectContaining({ type: 'model.tiered', rule: 1, models: ['small'] }),
  );
});

test('summaries go to the cheap model, and count in the cost of the run', async () => {
  const [big, small] = [
    scriptedModel(() => 'big'),
    scriptedModel(() => ({ text: 'A summary.', usage: { outputTokens: 10 } })),
  ];
  const priced = {
    big: { model: big, contextWindow: 4000, price: { input: 0, output: 0 } },
    small: { model: small, price: { input: 0, output: 1e5 } },
  };
  const { harness } = await openTestHarness({ models: priced, agents: { main }, tiers: { cheap: 'small' } });
  let cost = 0;
  for (let turn = 0; turn < 10; turn++)
    cost += (await harness.execute({ session: 's', input: 'word '.repeat(400) })).usage.cost;

  expect(big.requests).toHaveLength(10);
  expect(small.requests.length).toBeGreaterThan(0);
  expect(cost).toBe(small.requests.length);
});

test.for([
  [{ cheap: 'smal' }, 'small'],
  [{ rules: [{ agent: 'faqs', model: 'small' }] }, 'which is no agent'],
  [{ rules: [{ stage: 'triag', model: 'small' }] }, 'triage'],
  [{ rules: [{ model: 'cheap' }] }, 'which is no model'],
])('the tiers %j are refused, naming %j', async ([tiers, said]) => {
  await expect(deploy({ models: models(), agents, tiers })).rejects.toThrow(said);
});
