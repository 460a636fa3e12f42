import { expect, test, vi } from 'vitest';
import { ChannelStore } from '../../src/plugins/channels/store.ts';
import { checkChannel } from '../../src/plugins/channels/transports/index.ts';
import { feishuStandIn } from './stand-ins/feishu.ts';
import { eventually, open } from './support.ts';

async function connected() {
  const feishu = await feishuStandIn();
  const opened = await open({
    channels: { feishu: { adapter: feishu.adapter, agent: 'support', timeout: 2000 } },
  });
  await eventually(() => feishu.sockets.size).toBe(1);
  return { ...feishu, ...opened };
}

test('a message is acknowledged once it is stored, and a reply of unknown fate is repeated under its key', async () => {
  const { push, answers, faults, texts, alerts } = await connected();
  vi.spyOn(ChannelStore.prototype, 'add').mockRejectedValueOnce(new Error('The disk is full.'));
  faults.push('limit', 'lost');
  push('om_1', { text: '<at user_id="all"></at>' });
  await eventually(() => answers).toEqual([500]);
  push('om_1', { text: '<at user_id="all"></at>' });
  await eventually(texts).toEqual([expect.stringMatching(/^Got: <\u200Bat/)]);
  push('om_2', { text: 'Lunch?' }, { chat_type: 'group' });
  push(
    'om_3',
    { text: '@_user_1 Hi' },
    { chat_type: 'group', mentions: [{ key: '@_user_1', id: { open_id: 'ou_bot' } }] },
  );
  await eventually(() => texts().slice(1)).toEqual(['Got: Hi']);
  expect([answers, alerts]).toEqual([[500, 200, 200, 200], ['channel_down']]);
});

test('the check names a wrong secret', async () => {
  const { adapter } = await feishuStandIn();
  await expect(checkChannel({ adapter, timeout: 5000 })).resolves.toContain('takes');
  await expect(checkChannel({ adapter: { ...adapter, appSecret: 'wrong' }, timeout: 5000 })).rejects.toThrow('secret');
});
