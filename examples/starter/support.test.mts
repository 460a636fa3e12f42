import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { scriptedModel, testHarness } from 'longrein/testing';

const config = join(import.meta.dirname, 'longrein.yaml');
const customer = { id: 'ann', roles: ['customer'] };
const staff = { id: 'sam', roles: ['staff'] };

test('a refund waits for approval, and is paid only once', async (t) => {
  const refund = { calls: [{ name: 'refund_order', args: { orderId: '17' } }] };
  const main = scriptedModel([refund, 'It is refunded.', refund, 'It was refunded before.']);
  const harness = await testHarness(config, { models: { main } });
  t.after(() => harness.close());

  const first = await harness.execute({ user: customer, input: 'Refund order 17' });
  const [approval] = first.waits;
  assert.equal(approval?.kind, 'approval');
  assert.equal((await harness.effects.list()).length, 0);

  await harness.decide(approval.id, { action: 'approve', user: staff });
  assert.equal((await harness.effects.list()).length, 1);

  const second = await harness.execute({ user: customer, input: 'Refund order 17' });
  assert.equal(second.status, 'completed');
  assert.equal((await harness.effects.list()).length, 1);
});
