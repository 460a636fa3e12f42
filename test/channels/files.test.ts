// Files in both directions on each chat app. Those of mail are in mail.test.ts.
import { expect, test } from 'vitest';
import { dingTalkStandIn } from './stand-ins/dingtalk.ts';
import { feishuStandIn } from './stand-ins/feishu.ts';
import { event, signed, slackAdapter, slackStandIn } from './stand-ins/slack.ts';
import { inbound, whatsAppStandIn } from './stand-ins/whatsapp.ts';
import { eventually, open, report } from './support.ts';

/** Each gives its stand-in, a way to send a table or a picture, and what the thread has been sent. */
const PLATFORMS = {
  async Slack() {
    const slack = await slackStandIn({ tls: true });
    const file = (name: string, mimetype: string) => ({ name, mimetype, url_private: `${slack.url}/files/${name}` });
    const files = { table: file('orders.csv', 'text/csv'), picture: file('photo.jpg', 'image/jpeg') };
    return {
      ...slack,
      adapter: slackAdapter(slack.url),
      send: (kind, post) => post('chat', signed(event('U1', '', { subtype: 'file_share', files: [files[kind]] }))),
      sent: () => slack.shared,
      expected: ['chart.png', 'report.csv'].map((name) => ({ channel: 'DU1', name })),
    };
  },
  async WhatsApp() {
    const whatsApp = await whatsAppStandIn({ tls: true });
    const files = {
      table: { type: 'document', document: { id: 'csv', filename: 'orders.csv', mime_type: 'text/csv' } },
      picture: { type: 'image', image: { id: 'jpeg', mime_type: 'image/jpeg' } },
    };
    return {
      ...whatsApp,
      send: (kind, post) => post('chat', inbound('4915', files[kind])),
      sent: () => whatsApp.posts.slice(1),
      expected: [
        { to: '4915', image: { id: 'media1' } },
        { to: '4915', document: { id: 'media2', filename: 'report.csv' } },
      ],
    };
  },
  async Feishu() {
    const feishu = await feishuStandIn();
    const files = {
      table: [{ file_key: 'csv', file_name: 'orders.csv' }, { message_type: 'file' }],
      picture: [{ image_key: 'jpeg' }, { message_type: 'image' }],
    };
    return {
      ...feishu,
      send: (kind) => feishu.push(kind, ...files[kind]),
      sent: () => feishu.posts.slice(1),
      expected: [
        { receive_id: 'oc_1', msg_type: 'image', image_key: 'image_1' },
        { receive_id: 'oc_1', msg_type: 'file', file_key: 'file_2' },
      ],
    };
  },
  async DingTalk() {
    const dingTalk = await dingTalkStandIn();
    const files = {
      table: { msgtype: 'file', content: { downloadCode: 'csv', fileName: 'orders.csv' } },
      picture: { msgtype: 'picture', content: { downloadCode: 'jpeg' } },
    };
    return {
      ...dingTalk,
      send: (kind) => dingTalk.push(kind, files[kind]),
      sent: () => dingTalk.posts.slice(1),
      expected: [
        { userIds: ['li'], msgKey: 'sampleImageMsg', photoURL: '@media1' },
        { userIds: ['li'], msgKey: 'sampleFile', mediaId: '@media2', fileName: 'report.csv' },
      ],
    };
  },
};

async function connect(name: string, config: object) {
  const platform = await PLATFORMS[name]();
  const opened = await open({ ...config, channels: { chat: { adapter: platform.adapter, agent: 'support' } } });
  if (platform.sockets) await eventually(() => platform.sockets.size).toBe(1);
  return { ...platform, ...opened };
}

test.each(Object.keys(PLATFORMS))('on %s, a table and a picture come in and go out', async (name) => {
  const { tools, script } = report();
  const { send, post, sent, expected, uploads, texts, model, harness, alerts } = await connect(name, {
    tools,
    script: [...script, 'A parcel.'],
  });
  await send('table', post);
  await eventually(sent).toMatchObject(expected);
  expect(await Promise.all(uploads.map((file) => file.text()))).toEqual(['bars', 'a,b']);
  expect(JSON.stringify(model.requests[0].messages)).toContain('A-17,30');

  await send('picture', post);
  await eventually(texts).toContain('A parcel.');
  const [run] = await harness.runs.list();
  const [picture] = await harness.artifacts.list(run);
  expect([picture.mediaType, picture.bytes, alerts]).toEqual(['image/jpeg', 10, []]);
});

test('a result that was set aside is not sent with the files', async () => {
  const { tools, script } = report(Array.from({ length: 9000 }, (_, index) => ({ note: `internal ${index}` })));
  const { send, texts, uploads, harness, alerts } = await connect('DingTalk', { tools, script: [...script, 'Bye.'] });
  send('table');
  await eventually(() => uploads).toHaveLength(2);
  expect((await harness.runs.list())[0].artifacts).toHaveLength(3);
  send('picture');
  await eventually(texts).toContain('Bye.');
  expect([uploads.map(({ name }) => name), alerts]).toEqual([['chart.png', 'report.csv'], []]);
});

test('a download waits out an outage, and a file that is gone gets a polite answer', async () => {
  const { send, faults, texts, alerts } = await connect('DingTalk', { script: ['Read.'] });
  faults.push(404, 503);
  send('picture');
  await eventually(texts).toEqual([expect.stringContaining('could not take that message')]);
  send('table');
  await eventually(() => texts()[1]).toBe('Read.');
  expect(alerts).toEqual(['channel_message_refused']);
});
