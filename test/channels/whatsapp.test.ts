import { createWhatsAppAdapter } from '@chat-adapter/whatsapp';
import { expect, test } from 'vitest';
import { checkChannel } from '../../src/plugins/channels/transports/index.ts';
import { approval, inbound, text, webhook, whatsAppStandIn } from './stand-ins/whatsapp.ts';
import { eventually, open, refund } from './support.ts';

async function withWhatsApp(config = {}) {
  const whatsApp = await whatsAppStandIn();
  const opened = await open({ channels: { wa: { adapter: whatsApp.adapter, agent: 'support' } }, ...config });
  return {
    ...whatsApp,
    ...opened,
    send: (content: object, from = '4915') => opened.post('wa', inbound(from, content)),
  };
}

test('WhatsApp cannot look a reply up, so an unknown one alerts and the next goes out', async () => {
  const whatsApp = await whatsAppStandIn();
  const { post, alerts, handler } = await open({
    channels: { wa: { adapter: whatsApp.adapter, agent: 'support', timeout: 1000 } },
  });
  const challenge = 'http://localhost/v1/channels/wa?hub.mode=subscribe&hub.verify_token=v&hub.challenge=42';
  expect(await (await handler(new Request(challenge))).text()).toBe('42');
  expect(await post('wa', inbound('4915', text('Forged'), 'wrong'))).toBe(401);
  await post('wa', inbound('4915', { ...text('Replayed'), timestamp: '1700000000' }));

  whatsApp.faults.push('limit', 'lost');
  await post('wa', inbound('4915', text('One')));
  await eventually(whatsApp.texts).toEqual(['Got: One']);
  await post('wa', inbound('4915', { type: 'audio', audio: { id: 'm1', mime_type: 'audio/ogg' } }));
  await eventually(whatsApp.texts).toEqual(['Got: One', expect.stringContaining('cannot read that kind')]);
  expect(alerts).toEqual(['channel_reply_unknown']);
});

test('a customer confirms a call with a button in their own thread', async () => {
  const [whatsApp, paid] = [await whatsAppStandIn(), []];
  const channels = { wa: { adapter: whatsApp.adapter, agent: 'support' } };
  const { post } = await open({ ...refund({ confirm: true }, paid), channels });
  await post('wa', inbound('4915', text('Refund A-17')));
  await eventually(() => whatsApp.posts[1]?.type).toBe('interactive');
  await post('wa', inbound('4999', approval(whatsApp.posts[1])));
  await eventually(whatsApp.texts).toContain('You may not decide that.');
  await post('wa', inbound('4915', approval(whatsApp.posts[1])));
  await eventually(whatsApp.texts).toContain('It is refunded.');
  expect(paid).toEqual(['A-17']);
});

test('a customer who writes before they confirm gets a card that still works', async () => {
  const paid = [];
  const { tools, script } = refund({ confirm: true }, paid);
  const { send, posts, texts } = await withWhatsApp({ tools, script: [script[0], 'Press Approve.', script[1]] });
  const cards = () => posts.filter(({ interactive }) => interactive);
  await send(text('Refund A-17'));
  await eventually(cards).toHaveLength(1);
  await send(text('Yes'));
  await eventually(texts).toContain('Press Approve.');
  await send(approval(cards()[0]));
  await eventually(cards).toHaveLength(2);
  expect(paid).toEqual([]);
  await send(approval(cards()[1]));
  await eventually(texts).toContain('It is refunded.');
  expect([paid, cards().length]).toEqual([['A-17'], 2]);
});

test('each kind of message is read or gets a polite answer, and a reaction gets none', async () => {
  const { send, post, posts, alerts } = await withWhatsApp();
  const sorry = expect.stringContaining('cannot read that kind');
  const kinds = [
    ['reaction', { message_id: 'wamid.out1', emoji: '👍' }, undefined],
    ['contacts', [{ name: { formatted_name: 'Ben' } }], sorry],
    ['order', { catalog_id: '1', product_items: [] }, sorry],
    ['unsupported', { type: 'poll_creation' }, sorry],
    ['sticker', { id: 's', mime_type: 'image/webp' }, sorry],
    ['video', { id: 'v', mime_type: 'video/mp4' }, sorry],
    ['interactive', { type: 'nfm_reply', nfm_reply: { response_json: '{}' } }, sorry],
    ['interactive', { type: 'list_reply', list_reply: { id: 'row1', title: 'Returns' } }, 'Got: Returns'],
    ['button', { payload: 'p', text: 'Call me' }, 'Got: Call me'],
    ['location', { latitude: 52.5, longitude: 13.4 }, 'Got: [Location: 52.5, 13.4]'],
  ] as const;
  expect(await post('wa', inbound('4999', { type: 'contacts', contacts: [] }, 'wrong'))).toBe(401);
  for (const [index, [type, content]] of kinds.entries()) await send({ type, [type]: content }, `49${index}`);
  await eventually(() => posts.map((sent) => [sent.to, sent.text.body]).toSorted()).toEqual(
    kinds.flatMap(([, , answer], index) => (answer ? [[`49${index}`, answer]] : [])),
  );
  expect(alerts).toEqual([]);
});

test('a reply that WhatsApp fails afterwards raises an alert that names its session', async () => {
  const messages: string[] = [];
  const { send, post, texts, harness } = await withWhatsApp({
    log: ({ alert, message }) => alert && messages.push(message),
  });
  await send(text('Hi'));
  await eventually(texts).toHaveLength(1);
  const about = { id: 'wamid.out1', recipient_id: '4915' };
  const errors = [{ code: 131_047, title: 'Re-engagement message' }];
  await post(
    'wa',
    webhook({
      statuses: [
        { ...about, status: 'sent' },
        { ...about, status: 'failed', errors },
      ],
    }),
  );
  const [{ session }] = await harness.runs.list();
  expect(messages).toEqual([expect.stringContaining(`${session} was not delivered: 131047`)]);
});

test('the check tries the token', async () => {
  const { adapter, settings } = await whatsAppStandIn();
  await expect(checkChannel({ adapter, timeout: 5000 })).resolves.toContain('+1 555 0100');
  const wrong = createWhatsAppAdapter({ ...settings, accessToken: 'wrong' });
  await expect(checkChannel({ adapter: wrong, timeout: 5000 })).rejects.toThrow('access token');
});
