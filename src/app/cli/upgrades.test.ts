import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { deploy } from '../harness.ts';
import { CHANGES, upgradesOf } from './upgrades.ts';

const tool = (name: string, more: object) => ({
  name,
  description: 'A tool.',
  inputSchema: { type: 'object' },
  ...more,
});
const own = (name: string, more: object) => tool(name, { effect: 'write', execute: () => '', shown: true, ...more });

async function upgradesFor(config: object) {
  const project = await deploy(config, { deferKeys: true });
  await project.tools.close();
  return upgradesOf(project).map(({ affects, advice }) => `${affects.join()}: ${advice}`);
}

test('each change is in the changelog', () => {
  const changelog = readFileSync(new URL('../../../CHANGELOG.md', import.meta.url), 'utf8').toLowerCase();
  expect(CHANGES.map(({ entry }) => entry).filter((entry) => !changelog.includes(entry.toLowerCase()))).toEqual([]);
});

const old = {
  store: 'postgres://db.example/agents?sslmode=require',
  redis: 'redis://cache.example',
  models: { proxy: { provider: 'openai', model: 'any', baseUrl: 'https://proxy.example/v1' }, main: 'openai/any' },
  tools: [
    own('pay', { approval: true }),
    own('pay_self', { approval: { self: true } }),
    own('capped', { concurrency: 2 }),
    tool('find', { http: { url: 'https://shop.example/orders' } }),
  ],
  workflows: [
    { name: 'closed', run: () => '' },
    { name: 'open', permissions: [], run: () => '' },
  ],
  agents: {
    desk: {
      model: 'main',
      instructions: 'Help.',
      tools: ['pay'],
      guardrails: { calls: [{ field: 'amount', max: 5 }] },
    },
  },
};

test('names each change that affects a config, with what it affects', async () => {
  expect(await upgradesFor(old)).toEqual(
    [
      /^store: .*verify-full/,
      /^proxy: .*openai-compatible/,
      /^pay: .*self: true/,
      /^pay,pay_self: .*interrupt/,
      /^closed: .*permissions/,
      /^find: .*shown: true/,
      /^desk: .*`min` and `max`/,
      /^find: .*reveal/,
      /^find: .*paging/,
      /^capped: .*whole fleet/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test('names none for a config that none affects, or that is of this version', async () => {
  expect(await upgradesFor({ tools: [own('note', {})] })).toEqual([]);
  expect(await upgradesFor({ ...old, configVersion: 2 })).toEqual([]);
});
