import { expect, test } from 'vitest';
import { dingTalkStandIn } from './stand-ins/dingtalk.ts';
import { eventually, open } from './support.ts';

test('a robot answers a person and a group once each, and reads a file', async () => {
  const { adapter, push, posts, sockets, acknowledged } = await dingTalkStandIn();
  const { model } = await open({ channels: { ding: { adapter, agent: 'support' } } });
  await eventually(() => sockets.size).toBe(1);
  for (const id of ['m1', 'm1']) push(id, { msgtype: 'text', text: { content: ' 你好' } });
  await eventually(() => posts).toMatchObject([{ userIds: ['li'], msgKey: 'sampleText', content: 'Got: 你好' }]);

  push('m2', { conversationType: '2', msgtype: 'file', content: { downloadCode: 'csv', fileName: 'orders.csv' } });
  await eventually(() => posts[1]?.openConversationId).toBe('c1');
  expect(JSON.stringify(model.requests[1].messages)).toContain('A-17,30');
  expect(acknowledged).toEqual(['m1', 'm1', 'm2']);
});
