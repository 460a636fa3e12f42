import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { TEST_KEY } from '../../../test/support/stores.ts';
import { deploy } from '../harness.ts';
import { CHECKLIST, runChecklist } from './checklist.ts';

async function unmetBy(config: object) {
  vi.stubEnv('LONGREIN_KEY', '');
  const findings = await runChecklist(await deploy(config, { deferKeys: true }));
  return findings.flatMap(({ check, status }) => (status === 'ok' ? [] : check));
}

const inputSchema = { type: 'object', properties: { customerId: { type: 'string' }, orderId: { type: 'string' } } };
const refund = { name: 'refund', description: 'Refund.', inputSchema, effect: 'write', execute: () => '' };
const price = { input: 1, output: 1 };
const models = { main: { provider: 'openai', model: 'a', price }, spare: { provider: 'anthropic', model: 'b', price } };

test('the page lists the same items', () => {
  const page = readFileSync(new URL('../../../docs/production.md', import.meta.url), 'utf8');
  const listed = Array.from(page.matchAll(/^\| `([\w-]+)` \| (.*?) \|/gm), ([, name, goal]) => ({ name, goal }));
  expect(listed).toEqual(CHECKLIST.map(({ name, goal }) => ({ name, goal })));
});

test('a careless config meets no item', async () => {
  const careless = {
    store: 'postgres://db.example/agents?sslmode=require',
    pii: false,
    models,
    tools: [refund, { ...refund, name: 'pay', approval: true }],
    agents: { desk: { model: 'main', instructions: 'Help.' } },
  };
  expect(await unmetBy(careless)).toEqual(CHECKLIST.map(({ name }) => name));
});

test.for(['postgres://db.example/agents?sslmode=verify-full', 'postgres://localhost/agents', '/srv/agents.db'])(
  'a careful one meets all, on %s',
  async (store) => {
    const careful = {
      store,
      key: TEST_KEY,
      erasures: '/srv/erasures',
      auth: { issuer: 'https://id.example', audience: 'agents' },
      models,
      tools: [
        { use: 'transfer_to_person' },
        {
          ...refund,
          bind: { customerId: 'user.id' },
          once: ['orderId'],
          approval: { by: 'orders:approve' },
          reconcile: () => ({ happened: false }),
        },
      ],
      roles: { staff: ['waits:decide', 'orders:approve'] },
      hooks: { onWait() {} },
      agents: { desk: { model: ['main', 'spare'], instructions: 'Help.' } },
      budgets: [{ per: 'user', cost: 2, every: 'day' }],
      alerts: { webhook: 'https://alerts.example' },
      retention: '365d',
    };
    expect(await unmetBy(careful)).toEqual([]);
  },
);
