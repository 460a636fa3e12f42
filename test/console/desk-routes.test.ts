import { createClient } from 'longrein/client';
import { expect, test } from 'vitest';
import { byStep, calling } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { refundTool, serveDesk, staff } from './staff.ts';

test("the desk's routes keep to the caller's tenant, and to their own waits unless they are staff", async () => {
  const { ask, signIn } = await serveDesk();
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const conversation = { user: 'ana', session: 'web-chat' };
  const sam = await signIn(staff('sam'));
  await sam.json('/desk/watch', { tab: 'a', case: { wait } });

  for (const outsider of [{ id: 'bob' }, { ...staff('eve'), tenant: 'other' }]) {
    const { json, send } = await signIn(outsider);
    expect(await json('/desk/queue?user=ana')).toEqual({ rows: [] });
    expect((await json('/desk/watch', { tab: 'b' })).viewers).toEqual([]);
    expect((await send('/desk/case', { wait })).status).toBe(404);
    expect((await send('/desk/watch', { tab: 'b', case: { wait } })).status).toBe(404);
    expect((await send('/desk/case', conversation)).status).toBe(outsider.tenant ? 404 : 403);
  }
  const ana = await signIn({ id: 'ana' });
  expect(await ana.json('/desk/case', { wait })).toMatchObject({ request: { allowed: [] } });
  expect((await ana.json('/desk/watch', { tab: 'c', case: { wait } })).viewers).toEqual([]);
  expect(await sam.json('/desk/case', conversation)).toMatchObject({ others: [{ id: wait }] });
});

test("a case offers only the actions that the approval's policy allows", async () => {
  const { ask, signIn } = await serveDesk({ refund: refundTool({ approval: { by: 'runs:read' } }) });
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const allowedTo = async (user) => (await (await signIn(user)).json('/desk/case', { wait })).request.allowed;
  expect(await allowedTo(staff('sam'))).toEqual([]);
  expect(await allowedTo(staff('kim', 'desk', 'lead'))).toEqual(['approve', 'deny']);
});

test('a watch answers at the first of two approvals, and the queue counts it', async () => {
  const { ask, signIn, harness } = await serveDesk({ refund: refundTool({ approval: { count: 2 } }) });
  const [{ id: wait }] = (await ask('ana', 'Refund order A-1')).waits;
  const { json } = await signIn(staff('sam'));
  const watch = { tab: 'a', queue: { shown: 1 }, case: { wait } };
  const first = await json('/desk/watch', watch);
  const next = json('/desk/watch', { ...watch, seen: first.stamp });
  await harness.decide(wait, { action: 'approve', user: staff('kim') });
  expect((await next).case).not.toBe(first.case);
  expect((await json('/desk/watch', watch)).queue).not.toBe(first.queue);
  expect((await json('/desk/queue')).rows).toMatchObject([{ approvals: 1, count: 2 }]);
});

test('a server stops without waiting for a watch', async () => {
  const { signIn, serving } = await serveDesk();
  const { json } = await signIn(staff('sam'));
  const { stamp } = await json('/desk/watch', { tab: 'a' });
  const watching = json('/desk/watch', { tab: 'a', seen: stamp }).catch(() => {});
  await json('/desk/queue');
  await expect(Promise.all([serving.close(), watching])).resolves.toHaveLength(2);
}, 15_000);

test("a sub-agent's approval is shown with the customer's own conversation", async () => {
  const agents = {
    main: { model: 'scripted', instructions: 'Lead.', agents: ['clerk'] },
    clerk: { model: 'scripted', instructions: 'Pay.', description: 'Pays.', tools: ['refund'] },
  };
  const script = (request) =>
    byStep(
      request.instructions.includes('Lead.')
        ? calling(['ask_clerk', { task: 'Refund A-1.' }])
        : calling(['refund', { order: 'A-1', amount: 5, reason: 'late' }]),
      'Done.',
    )(request);
  const { ask, signIn } = await serveDesk({ agents }, script);
  await ask('ana', 'Refund order A-1', { agent: 'main' });
  const { json } = await signIn(staff('sam'));
  const { rows } = await json('/desk/queue');
  expect(rows).toMatchObject([{ tool: 'refund' }]);
  const sessionOf = async () => (await json('/desk/case', { wait: rows[0].id })).session;
  expect(await sessionOf()).toBe('web-chat');
  await json(`/v1/waits/${rows[0].id}`, { action: 'approve' });
  expect(await sessionOf()).toBe('web-chat');
});

onEachStore('a held conversation', (newStore) => {
  test('is listed for its holder and their tenant until it is handed back', async () => {
    const { ask, signIn, harness } = await serveDesk({ store: await newStore() });
    const hold = (id, by) => harness.sessions.hold('web-chat', { user: { id }, by: staff(by) });
    for (const [customer, holder] of [
      ['ana', 'sam'],
      ['bob', 'kim'],
    ])
      await ask(customer, 'Hello').then(() => hold(customer, holder));
    await expect(hold('bob', 'sam')).rejects.toMatchObject({ code: 'session_held' });
    await ask('bob', 'Anybody there?');
    const read = async (user, query) => (await signIn(user)).json(`/desk/held?limit=50&${query}`);
    const held = async (user, query) =>
      (await read(user, query)).rows.map((row) => `${row.user.id} ${row.by} ${row.isUnanswered}`);
    expect(await held(staff('sam'), 'by=me')).toEqual(['ana sam false']);
    expect(await held(staff('sam'), 'by=anyone')).toEqual(['ana sam false', 'bob kim true']);
    expect(await held(staff('sam'), 'by=anyone&user=bob')).toEqual(['bob kim true']);
    expect(await held({ ...staff('sam'), tenant: 'other' }, 'by=anyone')).toEqual([]);
    expect(await read({ id: 'ana' }, 'by=anyone')).toMatchObject({ code: 'forbidden' });
    await harness.sessions.release('web-chat', { user: { id: 'ana' }, by: staff('kim') });
    await harness.sessions.delete('web-chat', { user: { id: 'bob' } });
    expect(await held(staff('sam'), 'by=anyone')).toEqual([]);
  });
});

test('a hand back is refused if a colleague or the customer has acted since the person looked', async () => {
  const { ask, harness, url } = await serveDesk();
  await ask('ana', 'I want a person.');
  const [sam, kim] = await Promise.all(
    ['sam', 'kim'].map(async (id) => createClient({ url, token: await harness.token(staff(id)) })),
  );
  const ana = { user: 'ana' };
  const look = async () =>
    (await Array.fromAsync(sam.sessions.events('web-chat', { ...ana, follow: false }))).at(-1).cursor;
  const changes = [
    () => kim.sessions.hold('web-chat', ana),
    () => ask('ana', 'One more thing.'),
    () => kim.sessions.say('web-chat', { ...ana, text: 'Go on.' }),
  ];
  for (const change of changes) {
    const seen = [
      await look(),
      (await sam.request('POST', '/desk/case', { body: { ...ana, session: 'web-chat' } })).cursor,
    ];
    await change();
    for (const cursor of seen)
      await expect(sam.sessions.release('web-chat', { ...ana, seen: cursor })).rejects.toMatchObject({
        status: 409,
        code: 'session_changed',
      });
  }
  const seen = await look();
  await kim.sessions.say('web-chat', { ...ana, text: 'My own words are no news to me.' });
  await kim.sessions.release('web-chat', { ...ana, seen });
  await sam.sessions.hold('web-chat', ana);
});

test("a conversation's events come in pages, and staff get its imported history masked", async () => {
  const { ask, harness, url } = await serveDesk();
  const messages = [
    { role: 'user', content: 'My card is 4111 1111 1111 1111' },
    { role: 'assistant', content: 'Noted.' },
  ];
  await harness.sessions.import({ session: 'web-chat', user: { id: 'ana' }, messages });
  for (const text of ['One', 'Two', 'Three']) await ask('ana', text);
  const sam = createClient({ url, token: await harness.token(staff('sam')) });
  const read = (options) => Array.fromAsync(sam.sessions.events('web-chat', { user: 'ana', ...options }));
  const texts = (events) => events.flatMap(({ text }) => text ?? []);
  const last = await read({ last: 2, follow: false });
  const older = await read({ last: 2, before: last[0].cursor });
  expect(texts(last)).toEqual(['Two', 'Glad to help.', 'Three', 'Glad to help.']);
  expect(texts(older)).toEqual(['My card is ***1111', 'Noted.', 'One', 'Glad to help.']);
  expect([...older, ...last]).toEqual(await read({ follow: false }));
});
