// The channels' rows through an export, an erasure, a backup and a restore.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { strFromU8, unzipSync } from 'fflate';
import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { ChannelStore } from '../../src/plugins/channels/store.ts';
import { restore } from '../support/harness.ts';
import { onEachStore, TEST_KEY } from '../support/stores.ts';
import { event, signed, slackAdapter, slackStandIn } from './stand-ins/slack.ts';
import { inbound, text, whatsAppStandIn } from './stand-ins/whatsapp.ts';
import { eventually, open, refund } from './support.ts';

onEachStore("the channels' rows", (newStore) => {
  /** Nothing is sent until a worker runs, or the channels are flushed. */
  async function shop(config = {}) {
    const [slack, whatsApp] = [await slackStandIn(), await whatsAppStandIn()];
    const folder = mkdtempSync(join(tmpdir(), 'longrein-channels-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [from, erasures] = [join(folder, 'backup'), join(folder, 'erasures')];
    const channels = () => ({
      slack: { adapter: slackAdapter(slack.url), agent: 'support' },
      wa: { adapter: whatsApp.adapter, agent: 'support' },
    });
    const opened = await open({ store: await newStore(), erasures, channels: channels(), works: false, ...config });
    async function restored() {
      await opened.harness.close();
      const store = await newStore();
      await restore(await deploy({ store, erasures, key: TEST_KEY, log() {} }), { from });
      return open({ store, erasures, channels: channels(), ...config });
    }
    return { ...opened, slack, whatsApp, restored, backUp: () => opened.harness.store.backup(from) };
  }

  async function replyIn(harness, channel: string, thread: string, input: string) {
    await harness.channels.link(channel, { thread, session: input });
    await harness.execute({ session: input, input });
  }

  test("are in their user's export, and go with an erasure, also from a backup", async () => {
    const { harness, post, whatsApp, backUp, restored } = await shop();
    await post('wa', inbound('4915', text('Plum')));
    await post('wa', inbound('4916', text('Pear')));
    const exported = async (from, id: string) => {
      const zip = unzipSync(new Uint8Array(await new Response(await from.export({ id })).arrayBuffer()));
      return zip['channels.json'] && JSON.parse(strFromU8(zip['channels.json']));
    };
    expect(await exported(harness, 'wa:4915')).toMatchObject([
      { channel: 'wa', thread: 'whatsapp:100:4915' },
      { message: { text: 'Plum', sender: { name: 'Ana' } } },
    ]);
    await backUp();
    await harness.erase({ id: 'wa:4915' });
    expect(await exported(harness, 'wa:4915')).toBeUndefined();
    await harness.work({ until: 'idle' });
    await harness.work({ until: 'idle' });
    await harness.channels.flush();
    expect(whatsApp.texts()).toEqual(['Got: Pear']);

    const later = await restored();
    await eventually(async () => (await later.harness.runs.list()).map(({ input }) => input)).toEqual(['Pear']);
    expect(await exported(later.harness, 'wa:4915')).toBeUndefined();
  });

  test('go with their session', async () => {
    const { harness, slack } = await shop();
    await replyIn(harness, 'slack', 'slack:D1:', 'One');
    await harness.sessions.delete('One');
    await harness.execute({ session: 'One', input: 'Two' });
    await harness.channels.flush();
    expect(slack.posts).toEqual([]);
  });

  test('after a restore, a waiting reply is looked up or alerts, and is not sent twice', async () => {
    const { harness, slack, whatsApp, backUp, restored } = await shop();
    await replyIn(harness, 'slack', 'slack:D1:', 'Sent');
    await replyIn(harness, 'slack', 'slack:D2:', 'Unsent');
    await replyIn(harness, 'wa', 'whatsapp:100:4915', 'Doubtful');
    await backUp();
    await harness.channels.flush();
    slack.posts = slack.posts.filter(({ channel }) => channel === 'D1');

    const later = await restored();
    await later.post('wa', inbound('4915', text('New')));
    await eventually(whatsApp.texts).toEqual(['Got: Doubtful', 'Got: New']);
    await later.harness.channels.flush();
    expect([slack.texts(), later.alerts]).toEqual([['Got: Sent', 'Got: Unsent'], ['channel_reply_unknown']]);
  });

  test('after a restore, a reply that only the journal held is in doubt too', async () => {
    const { harness, whatsApp, backUp, restored } = await shop();
    vi.spyOn(ChannelStore.prototype, 'add').mockRejectedValueOnce(new Error('The disk is full.'));
    await replyIn(harness, 'wa', 'whatsapp:100:4915', 'Doubtful');
    await backUp();
    const later = await restored();
    await later.harness.execute({ session: 'Doubtful', input: 'New' });
    await eventually(whatsApp.texts).toEqual(['Got: New']);
    expect(later.alerts).toEqual(['channel_reply_unknown']);
  });

  test('after a restore, a message that was waiting is held for review, so its refund is not paid twice', async () => {
    const paid: string[] = [];
    const { harness, post, slack, backUp, restored } = await shop(refund(undefined, paid));
    await post('slack', signed(event('U1', 'Refund A-17')));
    await backUp();
    await harness.channels.flush();
    await harness.work({ until: 'idle' });
    await eventually(slack.texts).toEqual(['It is refunded.']);

    const later = await restored();
    await eventually(() => later.harness.waits.list()).toMatchObject([
      { kind: 'review', message: expect.stringContaining('restored from a backup') },
    ]);
    expect([paid, later.model.requests]).toEqual([['A-17'], []]);
  });
});
