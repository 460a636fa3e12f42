import { definePlugin } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import { expect, test } from 'vitest';
import { findPairingFault } from '../../src/base/messages/message.ts';
import { MOST_JOINS } from '../../src/kernel/runtime/talk/steering.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const user = { id: 'ana', tenant: 't' };
const sam = { id: 'sam', tenant: 't', roles: ['desk'] };
const kim = { id: 'kim', tenant: 't', roles: ['desk'] };
const roles = { desk: ['sessions:read', 'sessions:hold', 'waits:decide'] };
const chat = { session: 's', user, whenBusy: 'join' };
const bySam = { user, by: sam };

const saidIn = (messages) => messages.filter((each) => each.role === 'user' && !each.note).map((each) => each.content);
const echo = ({ messages }) => saidIn(messages).join('+');
const refusal = (code) => expect.objectContaining({ code });

/** A script whose first answer comes when the test lets it. */
function slow(first, later = echo) {
  const [asked, allowed] = [Promise.withResolvers(), Promise.withResolvers()];
  let count = 0;
  async function script(request) {
    expect(findPairingFault(request.messages)).toBeUndefined();
    if (count++ > 0) return later(request);
    asked.resolve();
    await allowed.promise;
    return first;
  }
  return { script, asked: asked.promise, answer: allowed.resolve };
}

async function openDesk(script, config = {}) {
  const replies = [];
  const opened = await openAgent(script, { roles, hooks: { onReply: (reply) => void replies.push(reply) }, ...config });
  return { ...opened, replies, heard: () => replies.map(({ from, text }) => `${from}: ${text}`) };
}

const untilQueued = (harness, count) =>
  expect
    .poll(async () => (await eventsOf(harness)).filter(({ type }) => type === 'message').length, { timeout: 5000 })
    .toBe(count + 1);
const eventsOf = (harness, options = {}) =>
  Array.fromAsync(harness.sessions.events('s', { user, follow: false, ...options }));

onEachStore('a conversation', (newStore) => {
  test('gives three quick fragments one answer, from any process', async () => {
    const [{ script, asked, answer }, store] = [slow('too early'), await newStore()];
    const [a, b] = [await openDesk(script, { store }), await openDesk(script, { store })];
    const first = a.harness.execute({ ...chat, input: 'my' });
    await asked;
    const second = a.harness.execute({ ...chat, input: 'order' });
    await untilQueued(a.harness, 1);
    const last = { ...chat, input: 'is late', idempotencyKey: 'k' };
    const third = b.harness.execute(last);
    await untilQueued(a.harness, 2);
    answer();
    const runs = await Promise.all([first, second, third]);
    expect(runs).toMatchObject(Array(3).fill({ id: runs[0].id, text: 'my+order+is late', status: 'completed' }));
    expect(a.heard()).toEqual(['agent: my+order+is late']);
    expect(await b.harness.execute(last)).toMatchObject({ id: runs[0].id });
    expect(await a.harness.sessions.messages('s', { user })).toHaveLength(4);
  });

  test('lets staff step in from another process, and silences an answer in progress', async () => {
    const [{ script, asked, answer }, store] = [slow('never heard'), await newStore()];
    const [a, b] = [await openDesk(script, { store }), await openDesk(script, { store })];
    const first = a.harness.execute({ ...chat, input: 'help' });
    await asked;
    await b.harness.sessions.hold('s', bySam);
    answer();
    expect(await first).toMatchObject({ status: 'completed', text: '', held: true });
    await a.harness.sessions.say('s', { ...bySam, text: 'Sam here' });
    expect(await a.harness.execute({ ...chat, input: 'thanks' })).toMatchObject({ text: '', held: true });
    const transcript = [{ content: 'help' }, { content: 'Sam here', by: 'sam' }, { content: 'thanks' }];
    expect(await a.harness.sessions.messages('s', { user })).toMatchObject(transcript);
    await a.harness.sessions.release('s', bySam);
    await expect.poll(() => [...a.heard(), ...b.heard()].sort()).toEqual(['agent: help+thanks', 'staff: Sam here']);
    expect((await a.harness.sessions.messages('s', { user })).filter((each) => !each.note)).toMatchObject([
      ...transcript,
      { content: 'help+thanks' },
    ]);
  });
});

test('"no, wait" stops a write that has not started, and the model is told why', async () => {
  const paid = [];
  const refund = testTool('refund', 'write', (args) => paid.push(args));
  const { script, asked, answer } = slow(calling(['refund', { id: '17' }]), ({ messages }) =>
    messages.at(-1).role === 'tool' ? 'Done.' : calling(['refund', { id: '18' }]),
  );
  const { harness } = await openDesk(script, { tools: [refund] });
  const first = harness.execute({ ...chat, input: 'Refund 17' });
  await asked;
  const stream = harness.stream({ ...chat, input: 'No, wait, order 18' });
  await untilQueued(harness, 1);
  answer();
  const events = await Array.fromAsync(stream);
  expect(events[0]).toEqual({ type: 'run.started', runId: (await first).id, session: 's' });
  expect(events.at(-1).run).toMatchObject({ id: (await first).id, text: 'Done.' });
  expect(paid).toEqual([{ id: '18' }]);
  expect((await harness.sessions.messages('s', { user }))[2].content).toMatch(/^Not run: more was said/);
});

test.each([
  ['a message', 1, /^Not run: more was said/],
  ['a message', 2, /^Not run: more was said/],
  ['a takeover', 2, /^Not run: a person took/],
])('%s stops the write of a delegated agent at depth %i', async (cause, depth, told) => {
  const refund = testTool('refund', 'write');
  const { script, asked, answer } = slow(calling(['refund', { id: '17' }]), () => 'Nothing was done.');
  const delegatingTo = (name) => scriptedModel(byStep(calling([`ask_${name}`, { task: 'Refund 17' }]), 'Over.'));
  const first = depth === 1 ? 'clerk' : 'lead';
  const models = { front: delegatingTo(first), lead: delegatingTo('clerk'), clerk: scriptedModel(script) };
  const agents = {
    front: { model: 'front', instructions: 'Help.', agents: [first] },
    lead: { model: 'lead', instructions: 'Lead.', agents: ['clerk'] },
    clerk: { model: 'clerk', instructions: 'Refund.', tools: ['refund'] },
  };
  const { harness } = await openDesk([], { tools: [refund], models, agents });
  const running = [harness.execute({ ...chat, agent: 'front', input: 'Refund 17' })];
  await asked;
  if (cause === 'a takeover') await harness.sessions.hold('s', bySam);
  else {
    running.push(harness.execute({ ...chat, agent: 'front', input: 'No, wait' }));
    await untilQueued(harness, 1);
  }
  answer();
  await Promise.all(running);
  expect(refund.execute).not.toHaveBeenCalled();
  expect(models.clerk.requests[1].messages.at(-1).content).toMatch(told);
});

test('a message that joins passes the input guardrails, and one that they block ends alone', async () => {
  const { script, asked, answer } = slow('early');
  const guardrails = { input: [{ name: 'rude', forbid: ['idiot'] }] };
  const { harness } = await openDesk(script, { agent: { guardrails } });
  const first = harness.execute({ ...chat, input: 'a' });
  await asked;
  const rest = ['idiot', 'b'].map((input) => harness.execute({ ...chat, input }));
  await untilQueued(harness, 2);
  answer();
  expect(await Promise.all([first, ...rest])).toMatchObject([
    { text: 'a+b' },
    { status: 'stopped', error: { code: 'guardrail_blocked' } },
    { text: 'a+b' },
  ]);
  await harness.sessions.hold('s', bySam);
  for (const input of ['idiot', 'c']) await harness.execute({ ...chat, input });
  await harness.sessions.release('s', bySam);
  expect((await harness.runs.list({ limit: 1 }))[0].text).toBe('a+b+c');
});

test('messages past the limit, or with other roles, get a run of their own', async () => {
  const { script, asked, answer } = slow('early');
  const { harness } = await openDesk(script);
  const runs = [harness.execute({ ...chat, input: '0' })];
  await asked;
  for (let n = 1; n <= MOST_JOINS + 1; n++) runs.push(harness.execute({ ...chat, input: String(n) }));
  runs.push(harness.execute({ ...chat, input: 'boss', user: { ...user, roles: ['desk'] } }));
  await untilQueued(harness, MOST_JOINS + 2);
  answer();
  const done = await Promise.all(runs);
  expect([...Map.groupBy(done, ({ id }) => id).values()].map((each) => each.length)).toEqual([MOST_JOINS + 1, 1, 1]);
  expect(done.at(-1).text.split('+')).toHaveLength(MOST_JOINS + 3);
});

test('only staff of the tenant may hold, only the holder may write, and a refusal changes nothing', async () => {
  const { harness, heard } = await openDesk(echo);
  const { sessions } = harness;
  await expect(sessions.hold('s', bySam)).rejects.toEqual(refusal('session_not_found'));
  await harness.execute({ ...chat, input: 'a' });
  await expect(sessions.say('s', { ...bySam, text: 'x' })).rejects.toEqual(refusal('session_not_held'));
  await expect(sessions.release('s', bySam)).rejects.toEqual(refusal('session_not_held'));
  for (const by of [user, { ...sam, tenant: 'other' }])
    await expect(harness.as(by).sessions.hold('s', { user })).rejects.toEqual(refusal('forbidden'));
  await expect(harness.as(user).sessions.hold('s', bySam)).rejects.toEqual(refusal('forbidden'));
  const raced = await Promise.allSettled([sam, kim].map((by) => harness.as(by).sessions.hold('s', { user })));
  expect(raced.flatMap(({ reason }) => reason?.code ?? [])).toEqual(['session_held']);
  const [holder, other] = raced[0].status === 'fulfilled' ? [sam, kim] : [kim, sam];
  await expect(sessions.say('s', { user, by: other, text: 'x' })).rejects.toEqual(refusal('session_not_held'));
  await expect(sessions.say('s', { user, by: holder, text: ' ' })).rejects.toEqual(refusal('invalid_options'));
  await sessions.release('s', { user, by: other });
  expect(heard()).toEqual(['agent: a']);
});

test('a call that is approved during a hold runs at once, and the agent tells of it after the release', async () => {
  const paid = [];
  const pay = testTool('pay', 'write', () => paid.push(1), { approval: true });
  const script = ({ messages }) => (messages.length === 1 ? calling('pay') : 'Paid.');
  const { harness, heard } = await openDesk(script, { tools: [pay] });
  const { waits } = await harness.execute({ ...chat, input: 'pay' });
  await harness.sessions.hold('s', bySam);
  await harness.execute({ ...chat, input: 'hello?' });
  await harness.sessions.say('s', { ...bySam, text: 'One moment' });
  expect(await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR })).toMatchObject({ held: true, text: '' });
  expect(paid).toEqual([1]);
  expect(heard()).toEqual([expect.stringMatching(/^system: This needs approval/), 'staff: One moment']);
  await harness.sessions.release('s', bySam);
  expect(heard().slice(2)).toEqual(['agent: Paid.']);
});

const transferring = (request) =>
  request.messages.length === 1 ? calling(['transfer_to_person', { reason: 'Wants a person' }]) : echo(request);

test('the agent transfers to a person, who takes the wait by holding the session', async () => {
  const { harness, heard } = await openDesk(transferring, { tools: [{ use: 'transfer_to_person' }] });
  const run = await harness.execute({ ...chat, input: 'a person!' });
  expect(run).toMatchObject({ held: true, waits: [{ kind: 'transfer', message: 'Wants a person' }] });
  expect(await harness.as(sam).waits.list({ kind: 'transfer' })).toMatchObject([{ session: 's', user }]);
  expect(await harness.execute({ ...chat, input: 'hello?' })).toMatchObject({ held: true });
  await harness.sessions.hold('s', bySam);
  expect(await harness.waits.list()).toEqual([]);
  await harness.sessions.say('s', { ...bySam, text: 'Here' });
  await harness.sessions.release('s', bySam);
  expect(heard()).toEqual([expect.stringMatching(/^system: I am passing you/), 'staff: Here']);
});

test('a transfer that nobody takes tells the user, alerts and expires', async () => {
  const [clock, entries] = [new TestClock(), []];
  const tools = [{ use: 'transfer_to_person', with: { within: '5m' } }];
  const { harness, heard } = await openDesk(transferring, { tools, clock, log: (entry) => entries.push(entry) });
  await harness.execute({ ...chat, input: 'a person!' });
  await harness.execute({ ...chat, input: 'hello?' });
  await clock.advance(300_001);
  await harness.work({ until: 'idle' });
  expect(heard().slice(1)).toEqual([expect.stringMatching(/^system: I am sorry, none/), 'agent: a person!+hello?']);
  expect(entries).toContainEqual(expect.objectContaining({ code: 'transfer_untaken', alert: true }));
});

test('a subscriber that fails gets its replies again after a restart, in order, and the others only once', async () => {
  const [store, clock, got] = [await newSqlite(), new TestClock(), []];
  const pluginThat = (onReply) => [definePlugin({ name: 'sms', start: () => ({ onReply }) })];
  const down = await openDesk(echo, { store, clock, plugins: pluginThat(() => Promise.reject(new Error('down'))) });
  for (const input of ['a', 'b']) await down.harness.execute({ ...chat, input });
  await down.harness.close();
  const up = await openDesk(echo, { store, clock, plugins: pluginThat((reply) => void got.push(reply)) });
  await clock.advance(60_001);
  await up.harness.work({ until: 'idle' });
  expect(got).toMatchObject([{ text: 'a', session: 's', user }, { text: 'a+b' }]);
  expect(got).toEqual(down.replies);
  expect(up.replies).toEqual([]);
});

test('the stream of a session goes on from any cursor, and staff read it masked and on the record', async () => {
  const { harness, replies } = await openDesk(echo);
  const card = '4111 1111 1111 1111';
  await harness.execute({ ...chat, input: `card ${card}` });
  await harness.sessions.hold('s', bySam);
  const { id } = await harness.sessions.say('s', { ...bySam, text: 'Write to desk@shop.example' });
  const events = await eventsOf(harness.as(user));
  expect(events.map(({ type }) => type)).toEqual(['message', 'run.started', 'reply', 'run.ended', 'held', 'reply']);
  expect(replies).toMatchObject([{ text: `card ${card}` }, { id, text: 'Write to desk@shop.example' }]);
  expect(events.filter(({ type }) => type === 'reply')).toMatchObject(
    replies.map((each) => ({ id: each.id, text: each.text })),
  );
  for (const [at, { cursor }] of events.entries())
    expect(await eventsOf(harness.as(user), { after: cursor })).toEqual(events.slice(at + 1));
  const next = harness.sessions
    .events('s', { user, after: events.at(-1).cursor })
    [Symbol.asyncIterator]()
    .next();
  await harness.sessions.release('s', bySam);
  expect((await next).value.type).toBe('released');

  const staff = harness.as(kim);
  expect(await staff.sessions.list()).toMatchObject([{ session: 's', user }]);
  const read = JSON.stringify([await eventsOf(staff), await staff.sessions.messages('s', { user })]);
  expect(read).toContain('***1111');
  expect(read).not.toContain(card);
  for (const stranger of [
    { id: 'bob', tenant: 't' },
    { ...kim, tenant: 'other' },
  ]) {
    await expect(eventsOf(harness.as(stranger))).rejects.toEqual(refusal('forbidden'));
    expect(await harness.as(stranger).sessions.list()).toEqual([]);
  }
  const records = (await Array.fromAsync(harness.audit.records())).map(
    (each) => `${each.who.id} ${each.action} ${each.verdict}`,
  );
  expect(records).toEqual(
    expect.arrayContaining([
      'sam session.hold done',
      'sam session.say done',
      'kim session.read allowed',
      'bob session.read refused',
    ]),
  );
});

test('an unknown outcome is told at every request, and its user cannot settle it', async () => {
  const pay = testTool('pay', 'write', () => Promise.reject(new Error('socket hang up')));
  const { harness, heard } = await openDesk(() => calling('pay'), { tools: [pay] });
  const { waits } = await harness.execute({ ...chat, user: sam, input: 'pay' });
  await harness.execute({ ...chat, user: sam, input: 'well?' });
  expect(heard()).toEqual(Array(2).fill(expect.stringMatching(/^system: I could not confirm/)));
  await expect(harness.as(sam).decide(waits[0].id, { action: 'retry' })).rejects.toEqual(refusal('forbidden'));
});

test("staff read a customer's files and memories masked, and change nothing", async () => {
  const { harness } = await openDesk(() => 'Noted.', { agent: { memory: true } });
  const card = '4111 1111 1111 1111';
  await harness.execute({
    ...chat,
    input: 'See',
    attachments: [{ name: 'a.txt', mediaType: 'text/plain', data: Buffer.from(`Card ${card}`) }],
  });
  await harness.memory.add({ user, text: `Pays with ${card}` });
  const [staff, bob] = [harness.as(kim), harness.as({ id: 'bob', tenant: 't' })];
  const [{ id }] = await staff.artifacts.list({ session: 's', user });
  expect((await staff.artifacts.get(id, { user })).text()).toBe('Card ***1111');
  expect((await harness.as(user).artifacts.get(id)).text()).toBe(`Card ${card}`);
  expect(await staff.memory.list({ user })).toContainEqual(expect.objectContaining({ text: 'Pays with ***1111' }));
  const refused = [
    () => bob.artifacts.get(id, { user }),
    () => bob.memory.list({ user }),
    () => staff.memory.forget({ all: true, user }),
    () => harness.as({ ...kim, tenant: 'other' }).memory.search('card', { user }),
  ];
  for (const attempt of refused) await expect(attempt()).rejects.toEqual(refusal('forbidden'));
  const records = (await Array.fromAsync(harness.audit.records())).filter(({ who }) => who.id === 'kim');
  expect(records.map(({ action }) => action)).toEqual(expect.arrayContaining(['artifact.read', 'memory.read']));
});

test("a message that joins brings its files, is remembered, and replays with the run's dropped write", async () => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const { script, asked, answer } = slow(calling('pay'));
  const { harness, model } = await openDesk(script, { tools: [pay], agent: { memory: true } });
  const first = harness.execute({ ...chat, input: 'pay' });
  await asked;
  const attachments = [{ name: 'invoice.txt', mediaType: 'text/plain', data: Buffer.from('Total 50') }];
  const second = harness.execute({ ...chat, input: 'use this invoice', attachments });
  await untilQueued(harness, 1);
  answer();
  expect(await second).toMatchObject({ id: (await first).id, text: 'pay+use this invoice', waits: [] });
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain('Total 50');
  await expect
    .poll(async () => (await harness.memory.list({ user })).map(({ text }) => text))
    .toContain('use this invoice');
  expect(await harness.replay((await first).id)).toMatchObject({ same: true });

  await harness.sessions.hold('s', bySam);
  await harness.sessions.say('s', { ...bySam, text: 'Hello' });
  await harness.execute({ ...chat, input: 'about that invoice' });
  await harness.sessions.release('s', bySam);
  expect(await harness.replay((await harness.runs.list({ limit: 1 }))[0].id)).toMatchObject({ same: true });
  expect(await harness.audit.verify()).toMatchObject({ ok: true });
});

test('an answer that a hold has cut off stays unsaid, also if the release comes before it', async () => {
  const { script, asked, answer } = slow('stale');
  const { harness, heard } = await openDesk(script);
  const first = harness.execute({ ...chat, input: 'a' });
  await asked;
  await harness.sessions.hold('s', bySam);
  const released = harness.sessions.release('s', bySam);
  await expect.poll(async () => (await eventsOf(harness)).at(-1).type, { timeout: 5000 }).toBe('released');
  answer();
  await Promise.all([first, released]);
  expect(heard()).toEqual(['agent: a']);
});

test('an approval outlives a message and a hold, and its outcome is told once, after the release', async () => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const script = ({ messages }) =>
    messages.length === 1 ? calling('pay') : pay.execute.mock.calls.length ? 'Paid.' : 'Soon.';
  const { harness, heard } = await openDesk(script, { tools: [pay] });
  const { waits } = await harness.execute({ ...chat, input: 'pay' });
  await harness.execute({ ...chat, input: 'Thanks!' });
  await harness.sessions.hold('s', bySam);
  await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
  expect(pay.execute).toHaveBeenCalledOnce();
  expect(heard().slice(1)).toEqual(['agent: Soon.']);
  await harness.sessions.release('s', bySam);
  expect(heard().slice(1)).toEqual(['agent: Soon.', 'agent: Paid.']);
});
