import { expect, test } from 'vitest';
import { openSql } from '../audit/support.ts';
import { onEachStore } from '../support/stores.ts';
import { serveShop } from './shop.ts';

const ROLES = {
  staff: ['audit:*', 'waits:decide', 'prompts:*', 'runs:read', 'sessions:read', 'evals:read', 'usage:read'],
};
const brief = ({ action, verdict, subject }) => [action, verdict, subject?.id].filter(Boolean).join(' ');

async function openDesk(config = {}) {
  const shop = await serveShop({ roles: ROLES, ...config });
  const staff = await shop.signIn({ id: 'sam', roles: ['staff'] });
  async function screen(query: string) {
    const all = [];
    for (let page; !page || page.next; all.push(...page.records))
      page = await staff.json(`/v1/audit/latest?${query}${page ? `&before=${encodeURIComponent(page.next)}` : ''}`);
    return all;
  }
  async function exported(query: string) {
    const text = await (await staff.send(`/v1/audit/export?order=time&${query}`)).text();
    return text
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
  return { ...shop, staff, screen, exported };
}

test('who acted and whose data it was are separate filters, and promote, rollback and verify are named', async () => {
  const { harness, staff, screen } = await openDesk();
  const sam = harness.as({ id: 'sam', roles: ['staff'] });
  const { waits } = await harness.execute({ input: 'Refund my order', user: { id: 'ana' } });
  await sam.decide(waits[0].id, { action: 'approve' });
  await sam.prompts.publish('returns', 'Take returns within 30 days.', { canary: true });
  await sam.prompts.promote('returns');
  await sam.prompts.rollback('returns');
  await staff.json('/v1/audit/verify');
  expect((await screen('actor=sam')).map(brief)).toEqual([
    'audit.read allowed',
    'audit.verify intact',
    'prompt.rollback done',
    'prompt.promote done',
    'prompt.change done',
    'wait.decide approved ana',
  ]);
  expect((await screen('actor=sam&user=ana')).map(brief)).toEqual(['wait.decide approved ana']);
  expect(await screen('actor=ana&words=wait.decide')).toEqual([]);
});

test("a memory's read names its tier and its sensitive kinds", async () => {
  const { harness, screen } = await openDesk({ memory: {} });
  const { memory } = harness.as({ id: 'ana' });
  await memory.add({ text: 'My card is 4111 1111 1111 1111.', tier: 'profile' });
  await memory.list();
  expect(await screen('words=memory.read')).toMatchObject([
    { who: { id: 'ana' }, tiers: ['profile'], sensitive: ['card'] },
  ]);
});

onEachStore('the audit page', (newStore) => {
  test('has the same rows as its export, in time order, to their end, also of a deleted session', async () => {
    const { harness, screen, exported, signIn } = await openDesk({ store: await newStore() });
    const gone = { user: { id: 'gone' }, session: 'old' };
    await harness.execute({ input: 'Quote this', ...gone });
    const calls = Array.from({ length: 220 }, () => harness.execute({ input: 'Quote this' }));
    await Promise.all([...calls, harness.execute({ input: 'Quote this', user: { id: 'u', tenant: 'other' } })]);
    await harness.as(gone.user).sessions.delete('old');

    const rows = await screen('words=RUN.&limit=147');
    expect(rows).toHaveLength(2 * 221);
    expect(new Set(rows.map(({ id }) => id)).size).toBe(rows.length);
    expect(rows.map(({ at }) => at)).toEqual(
      rows
        .map(({ at }) => at)
        .toSorted()
        .toReversed(),
    );
    expect(await exported('words=RUN.')).toEqual(rows);
    expect((await (await signIn({ id: 'u1' })).send('/v1/audit/latest')).status).toBe(403);
  });

  test('shows damage with its user and time, and the other lists still answer', async () => {
    const store = await newStore();
    const first = await openDesk({ store });
    await first.harness.prompts.publish('returns', 'Take returns within 30 days.', { canary: true });
    await first.harness.execute({ input: 'Quote this', user: { id: 'ana' }, session: 'chat' });
    await first.harness.execute({ input: 'Refund my order', user: { id: 'ana' }, session: 'chat' });
    await first.harness.execute({ input: 'Refund my order', user: { id: 'bob' } });
    const [{ id }] = await first.harness.sessions.list({ user: { id: 'ana' } });
    const whole = await first.screen('user=ana');
    await first.harness.close();
    await (
      await openSql(store)
    )('DELETE FROM longrein_records WHERE session = ? AND seq = 2', id);

    const { screen, exported, staff } = await openDesk({ store });
    const [damage, ...left] = await screen('user=ana');
    expect(damage).toMatchObject({ verdict: 'damaged', subject: { id: 'ana' }, session: 'chat' });
    expect(damage.at >= whole[0].at).toBe(true);
    expect(left).toEqual(whole.filter((record) => record.id.startsWith(`${id}/1/`)));
    expect(left).not.toEqual([]);
    expect(await screen('words=no-such-thing')).toEqual([damage]);
    expect(await exported('user=ana')).toEqual([damage, ...left]);
    for (const path of ['waits', 'runs', 'sessions', 'overview', 'usage', 'prompts/returns/comparison'])
      expect([path, (await staff.send(`/v1/${path}`)).status]).toEqual([path, 200]);
  });
});
