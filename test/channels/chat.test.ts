import { expect, test, vi } from 'vitest';
import { split } from '../../src/plugins/channels/split.ts';
import { ChannelStore } from '../../src/plugins/channels/store.ts';
import { onEachStore } from '../support/stores.ts';
import { click, event, type Fault, signed, slackAdapter, slackStandIn } from './stand-ins/slack.ts';
import { inbound, text, whatsAppStandIn } from './stand-ins/whatsapp.ts';
import { eventually, open, refund } from './support.ts';

async function withSlack(config = {}, settings = {}) {
  const slack = await slackStandIn();
  const channels = { slack: { adapter: slackAdapter(slack.url), agent: 'support', ...settings } };
  const opened = await open({ channels, ...config });
  return { ...opened, slack, send: (body: string, how = {}) => opened.post('slack', signed(body, how)) };
}

onEachStore('channels', (newStore) => {
  test('a message that comes twice is answered once, as a user without roles', async () => {
    const { slack, send, harness } = await withSlack({ store: await newStore() });
    const hello = event('U1', 'Hello');
    expect(await Promise.all([send(hello), send(hello)])).toEqual([200, 200]);
    await eventually(slack.texts).toEqual(['Got: Hello']);
    await send(hello);
    await send(event('UBOT', 'Got: Hello', { channel: 'DU1', bot_id: 'BBOT' }));
    await send(event('U1', 'Bye'));
    await eventually(slack.texts).toEqual(['Got: Hello', 'Got: Bye']);
    expect((await harness.runs.list()).map(({ user }) => user)).toEqual([{ id: 'slack:U1' }, { id: 'slack:U1' }]);
  });

  test('a refund asked for on WhatsApp is approved from a card in Slack', async () => {
    const [slack, whatsApp, paid] = [await slackStandIn(), await whatsAppStandIn(), []];
    const user = ({ id }) => (id === 'USAM' ? { id: 'sam', roles: ['desk'] } : undefined);
    const { post } = await open({
      store: await newStore(),
      ...refund(true, paid),
      roles: { desk: ['waits:decide'] },
      channels: {
        customers: { adapter: whatsApp.adapter, agent: 'support' },
        staff: { adapter: slackAdapter(slack.url), user, waits: { thread: 'slack:CDESK:' } },
      },
    });
    await post('customers', inbound('4915', text('Refund A-17 <!channel>')));
    await eventually(() => slack.posts).toHaveLength(1);
    const card = structuredClone(slack.posts[0]);
    expect(card.blocks[0].text.text).toMatch(/refund {"order":"A-17"}[^]*&lt;!channel&gt;/);

    await post('staff', click('UEVE', card, 'Approve'));
    await eventually(() => slack.texts()[1]).toBe('You may not decide that.');
    expect(paid).toEqual([]);

    await post('staff', click('USAM', card, 'Approve'));
    await eventually(whatsApp.texts).toEqual([expect.stringContaining('needs approval'), 'It is refunded.']);
    await eventually(() => JSON.stringify(slack.posts[0].blocks)).toContain('Approved by sam.');
    expect(slack.posts[0].blocks).toHaveLength(1);
    await post('staff', click('USAM', card, 'Approve'));
    await eventually(() => slack.texts()[2]).toBe('That has been decided already.');
    expect([paid, whatsApp.posts[1].to]).toEqual([['A-17'], '4915']);
  });
});

test('a wrong signature, an old timestamp and a large body are refused and audited', async () => {
  const { send, harness } = await withSlack();
  expect(await send(event('U1', 'Hi'), { secret: 'wrong' })).toBe(401);
  expect(await send(event('U1', 'Hi'), { ageS: 600 })).toBe(401);
  expect(await send(event('U1', 'x'.repeat(2 ** 20)))).toBe(413);
  const records = await Array.fromAsync(harness.audit.export());
  expect(JSON.stringify(records)).toMatch(/not_signed.*too_large/);
  expect(await harness.runs.list()).toEqual([]);
});

test('a message that was not stored is not acknowledged, and its repeat is answered', async () => {
  const { slack, send, post } = await withSlack();
  vi.spyOn(ChannelStore.prototype, 'add').mockRejectedValueOnce(new Error('The disk is full.'));
  const hello = event('U1', 'Hello');
  expect(await send(hello)).toBe(503);
  const again = signed(hello);
  await post('slack', { ...again, headers: { ...again.headers, 'x-slack-retry-num': '1' } });
  await eventually(slack.texts).toEqual(['Got: Hello']);
});

test('in a group it answers when it is addressed, and keeps the members apart', async () => {
  const { slack, send, model } = await withSlack();
  const inGroup = { channel: 'C1', channel_type: 'channel', thread_ts: '1.1' };
  await send(event('U1', 'Lunch?', inGroup));
  await send(event('U1', '<@UBOT> my secret is plum', { ...inGroup, type: 'app_mention' }));
  await eventually(slack.texts).toHaveLength(1);
  await send(event('U2', '<@UBOT> what was said?', { ...inGroup, type: 'app_mention' }));
  await eventually(slack.texts).toHaveLength(2);
  expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 1]);
  expect(slack.posts.map((post) => post.thread_ts)).toEqual(['1.1', '1.1']);
});

test("a model's text pings nobody, and a long one comes in parts", async () => {
  const { slack, send } = await withSlack({
    script: [`<!channel> @U2 <https://example.com|bank>\n${'word '.repeat(1000)}`],
  });
  await send(event('U1', 'Hi'));
  await eventually(slack.texts).toEqual([
    expect.stringMatching(/^&lt;!channel&gt; @\u200BU2 &lt;https[^<]*$/),
    expect.any(String),
  ]);
  expect(slack.texts().join(' ').match(/word/g)).toHaveLength(1000);
});

test('text is never cut inside a character', () => expect(split('😀😀😀', 3)).toEqual(['😀', '😀', '😀']));

test.each<[Fault[], number, string[]]>([
  [[429], 3, []],
  [[503, 503, 503], 3, ['channel_down']],
  [['lost'], 3, []],
  [['dropped'], 3, []],
  [['refused'], 2, ['channel_reply_refused']],
])('after %j, the words of staff arrive once and in order', async (faults, count, expected) => {
  const { slack, harness, alerts } = await withSlack({ roles: { desk: ['sessions:hold'] } }, { timeout: 1000 });
  const staff = { user: { id: 'ana' }, by: { id: 'sam', roles: ['desk'] } };
  await harness.execute({ user: staff.user, session: 'chat', input: 'Hi' });
  await harness.channels.link('slack', { thread: 'slack:D1:', session: 'chat', user: staff.user });
  await harness.sessions.hold('chat', staff);
  // The second says the same as the first, so that a look-up could mistake the two.
  const script = [undefined, ...faults];
  slack.fault = () => script.shift();
  for (const words of ['OK', 'OK', 'Bye']) await harness.sessions.say('chat', { ...staff, text: words });
  await eventually(slack.texts).toEqual(['OK', 'OK', 'Bye'].slice(-count));
  expect(alerts).toEqual(expected);
});

test("another tenant's wait is not posted, and a user cannot link a session to a thread", async () => {
  const config = { ...refund(true, []), script: () => ({ calls: [{ name: 'refund', args: { order: 'A-17' } }] }) };
  const { slack, harness } = await withSlack(config, { tenant: 'north', waits: { thread: 'slack:CDESK:' } });
  for (const tenant of ['south', 'north'])
    await harness.execute({ user: { id: tenant, tenant }, input: 'Refund A-17' });
  await eventually(slack.texts).toEqual([expect.stringContaining('For north')]);
  expect(() => harness.as({ id: 'eve' }).channels.link('slack', { thread: 'slack:C1:', session: 's' })).toThrow(
    'not for users',
  );
});
