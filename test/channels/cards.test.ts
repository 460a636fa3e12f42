// Decisions from Feishu and DingTalk. Those from Slack are in chat.test.ts.
import { expect, test } from 'vitest';
import { dingTalkStandIn } from './stand-ins/dingtalk.ts';
import { feishuStandIn } from './stand-ins/feishu.ts';
import { eventually, open, refund } from './support.ts';

const ana = { user: { id: 'ana' }, session: 'chat' };

async function withDesk({ adapter, sockets }, thread: string) {
  const paid: string[] = [];
  const { tools, script } = refund(true, paid);
  const user = ({ id }) => (id === 'sam' ? { id, roles: ['desk'] } : undefined);
  const { harness } = await open({
    tools,
    script: ({ messages }) => (messages.length === 1 ? script[0] : 'Noted.'),
    roles: { desk: ['waits:decide'] },
    channels: { desk: { adapter, user, waits: { thread } } },
  });
  await eventually(() => sockets.size).toBe(1);
  const { waits } = await harness.execute({ ...ana, input: 'Refund A-17' });
  return { harness, paid, waitId: waits[0].id };
}

test('on DingTalk a typed answer decides the version that was shown, and the outcome is posted', async () => {
  const dingTalk = await dingTalkStandIn();
  const { harness, paid, waitId } = await withDesk(dingTalk, 'group:c1');
  let count = 0;
  const type = (senderStaffId: string, content: string) =>
    dingTalk.push(`m${++count}`, { conversationType: '2', senderStaffId, msgtype: 'text', text: { content } });
  await eventually(dingTalk.texts).toEqual([expect.stringContaining(`Answer "approve ${waitId}.1"`)]);
  type('eve', ` approve ${waitId}.1`);
  await eventually(() => dingTalk.texts()[1]).toBe('You may not decide that.');

  await harness.execute({ ...ana, input: 'To my new account, please.' });
  type('sam', ` approve ${waitId}`);
  await eventually(() => dingTalk.texts().slice(2).toSorted()).toEqual([
    expect.stringContaining('That has changed'),
    expect.stringMatching(/my new account[^]*"approve wait_\w+\.2"/),
  ]);
  expect(paid).toEqual([]);

  type('sam', ` Approve ${waitId}.2`);
  await eventually(dingTalk.texts).toContainEqual(expect.stringMatching(/A-17[^]*Approved by sam\.$/));
  await eventually(() => paid).toEqual(['A-17']);
});

test('on Feishu a click decides, and the card shows the outcome', async () => {
  const feishu = await feishuStandIn();
  const { paid } = await withDesk(feishu, 'oc_1');
  await eventually(() => feishu.posts).toMatchObject([{ msg_type: 'interactive' }]);
  const [card] = feishu.posts;
  feishu.click('eve', card, 'Approve');
  await eventually(() => feishu.texts()[1]).toBe('You may not decide that.');
  expect(paid).toEqual([]);
  feishu.click('sam', card, 'Approve');
  await eventually(() => card.elements).toMatchObject([
    { text: { content: expect.stringMatching(/Approved by sam\.$/) } },
  ]);
  await eventually(() => paid).toEqual(['A-17']);
});

test('on Feishu an answer may be typed too', async () => {
  const feishu = await feishuStandIn();
  const { paid, waitId } = await withDesk(feishu, 'oc_1');
  await eventually(() => feishu.posts).toHaveLength(1);
  const inGroup = { chat_type: 'group', mentions: [{ key: '@_user_1', id: { open_id: 'ou_bot' } }] };
  feishu.push('om_1', { text: `@_user_1 deny ${waitId}.1` }, inGroup, 'sam');
  await eventually(() => feishu.posts[0].elements[0].text.content).toMatch(/Denied by sam\.$/);
  expect(paid).toEqual([]);
});
