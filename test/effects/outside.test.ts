// The ledger as others meet it: what a deleted chat leaves, a direct call's errors, the routes and the command.
import { expect, test } from 'vitest';
import { serveAgent } from '../server/support.ts';
import { project } from '../support/cli.ts';
import { never } from '../support/harness.ts';
import { ANN, BOB, openShop, refundTool } from './support.ts';

const GONE = '[deleted]';

async function afterDeletion(args, more = {}, config = {}) {
  const tool = refundTool(
    { inputSchema: { type: 'object', properties: { order: {} } }, once: ['order'], ...more },
    () => args,
  );
  const { harness } = await openShop([tool], config);
  const call = () => harness.tools.call('refund', args, { user: ANN, session: 's' });
  await call();
  await harness.sessions.delete('s', { user: ANN });
  const [entry] = await harness.effects.list();
  // The result is kept with real values, so it shows whether more is stored than is listed.
  expect(await call()).toEqual(entry.args);
  return entry.args;
}

test("a deleted chat's entries keep numbers, booleans and ids", async () => {
  const books = {
    order: 'A-17',
    amount: 5.5,
    urgent: true,
    note: null,
    paymentId: 'pi_3N',
    lines: [{ item_ids: ['x1'], count: 2 }],
  };
  expect(await afterDeletion(books)).toEqual(books);
});

test.each([
  [{ to: 'ann@example.com' }, { to: GONE }],
  [
    { customer: 'Annika', tags: ['diabetic'] },
    { customer: GONE, tags: [GONE] },
  ],
  [
    { paid: 'Annika', valid: 'yes' },
    { paid: GONE, valid: GONE },
  ],
  [{ order: 'ann@example.com' }, { order: GONE }],
  [{ order: '4111111111111111' }, { order: GONE }],
  [
    { orderId: 4111111111111111, ticketId: '536-22-1234', invoiceId: '4111111111111112' },
    { orderId: GONE, ticketId: GONE, invoiceId: '4111111111111112' },
  ],
  [
    { sourceId: '4111-1111-1111-1111', from: 4111111111111111 },
    { sourceId: GONE, from: GONE },
  ],
  [
    { pin: 1234, nationalId: 'X123', card: { id: 'c', last: 1111 } },
    { pin: GONE, nationalId: GONE, card: GONE },
  ],
  [{ shares: { 'ann@example.com': 5, 'Ann Berg': 1 } }, { shares: {} }],
])('and nothing of %j', async (args, kept) => {
  expect(await afterDeletion({ order: '17', ...args })).toEqual({ order: '17', ...kept });
});

test('nor an address or a name in a key when masking is off', async () => {
  const args = { order: 'ann@example.com', lastName: 'Berg' };
  const more = {
    inputSchema: { type: 'object', properties: { order: {}, lastName: {} } },
    once: ['order', 'lastName'],
  };
  expect(await afterDeletion(args, more, { pii: false })).toEqual({ order: GONE, lastName: GONE });
});

test('a direct call that `once` refuses says why', async () => {
  const tool = refundTool({ once: ['order'], timeout: 500 });
  const { harness } = await openShop([tool]);
  const call = (args, user = ANN) => harness.tools.call('refund', args, { user }).catch(({ code }) => code);
  await call({ order: 17 });
  expect([await call({ order: 17, amount: 5 }), await call({ order: 17 }, BOB), await call({})]).toEqual([
    'already_done',
    'already_done',
    'invalid_arguments',
  ]);
  tool.execute.mockImplementation(never);
  expect([await call({ order: 18 }), await call({ order: 18 })]).toEqual(['call_waiting', 'once_key_held']);
});

test("the routes list and release within the caller's tenant", async () => {
  const tool = refundTool({ once: ['order'] });
  const roles = { clerk: ['effects:read', 'effects:release'], reader: ['effects:read'] };
  const { harness, signIn } = await serveAgent([], { tools: [tool], roles });
  await harness.tools.call('refund', { order: 17 }, { user: ANN });
  await harness.tools.call('refund', { order: 18 }, { user: BOB });
  const [clerk, reader, ann, stranger] = await Promise.all(
    [
      { ...BOB, roles: ['clerk'] },
      { ...BOB, roles: ['reader'] },
      ANN,
      { id: 'ann', tenant: 'other', roles: ['clerk'] },
    ].map(signIn),
  );
  const entries = await reader.json('/v1/effects?user=ann&tool=refund&since=1h');
  expect(entries).toMatchObject([{ args: { order: 17 }, outcome: 'succeeded', user: ANN }]);
  expect([await stranger.json('/v1/effects?user=ann'), (await reader.json('/v1/effects?limit=1')).length]).toEqual([
    [],
    1,
  ]);
  expect([(await ann.send('/v1/effects')).status, (await clerk.send('/v1/effects?since=soon')).status]).toEqual([
    403, 400,
  ]);

  const statuses = [];
  for (const { send } of [reader, stranger, clerk, clerk])
    statuses.push((await send(`/v1/effects/${entries[0].id}/release`, {})).status);
  expect(statuses).toEqual([403, 404, 200, 200]);
  await harness.tools.call('refund', { order: 17 }, { user: ANN });
  expect(tool.execute).toHaveBeenCalledTimes(3);
});

test('the command lists a write and frees its key', async () => {
  const { cli } = project({
    'longrein.config.js': `
      import { defineTool } from 'longrein';
      const inputSchema = { type: 'object', properties: { order: {} } };
      const refund = { name: 'refund', description: 'Refunds.', inputSchema, effect: 'write', once: ['order'] };
      export default { tools: [defineTool({ ...refund, execute: () => 'R1' })] };`,
  });
  const refund = (amount) => cli(['tools', 'call', 'refund', JSON.stringify({ order: 17, amount })]);
  expect(await refund(5)).toMatchObject({ code: 0 });
  const { stdout } = await cli(['effects', '--tool', 'refund', '--since', '24h']);
  expect(stdout).toMatch(/succeeded .* refund {"order":17,"amount":5}/);
  expect((await refund(6)).stderr).toContain('longrein effects release');
  expect((await cli(['effects', 'release', /effect_\S+/.exec(stdout)[0]])).stdout).toMatch(/^Released: refund/);
  expect(await refund(6)).toMatchObject({ code: 0 });
});
