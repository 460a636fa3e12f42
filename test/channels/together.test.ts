import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineTool } from '../../src/index.ts';
import { onEachStore } from '../support/stores.ts';
import { click, slackAdapter, slackStandIn } from './stand-ins/slack.ts';
import { approval, inbound, text, whatsAppStandIn } from './stand-ins/whatsapp.ts';
import { eventually, open } from './support.ts';

const CARD = '4111 1111 1111 1111';
const sam = { id: 'sam', tenant: 'north', roles: ['desk'] };

function script({ messages, tools }) {
  const { role, content } = messages.at(-1);
  const [, card] = /^Refund (.*)/.exec(content) ?? [];
  if (role === 'tool' || content.startsWith('Note:')) return 'It is refunded.';
  if (!card) return { calls: [{ name: 'transfer_to_person', args: { reason: 'Wants a person.' } }] };
  const isBilling = tools.some(({ name }) => name === 'refund');
  return { calls: [isBilling ? { name: 'refund', args: { card } } : { name: 'ask_billing', args: { task: content } }] };
}

onEachStore('channels with other features', (newStore) => {
  test("a sub-agent's refund is confirmed, masked, and approved in its tenant, across a takeover and a restart", async () => {
    const [slack, whatsApp, store, paid] = [await slackStandIn(), await whatsAppStandIn(), await newStore(), []];
    const refund = defineTool({
      name: 'refund',
      description: 'Refund to a card.',
      inputSchema: z.object({ card: z.string() }),
      effect: 'write',
      approval: { confirm: true, by: 'waits:decide' },
      execute: ({ card }) => paid.push(card),
    });
    const desk = (tenant: string) => ({
      adapter: slackAdapter(slack.url),
      tenant,
      user: () => ({ id: 'sam', roles: ['desk'] }),
      waits: { thread: `slack:${tenant}:` },
    });
    const start = () =>
      open({
        store,
        script,
        pii: true,
        tools: [refund, { use: 'transfer_to_person' }],
        roles: { desk: ['waits:decide', 'sessions:hold'] },
        agents: {
          support: { model: 'main', instructions: 'Help.', agents: ['billing'], tools: ['transfer_to_person'] },
          billing: { model: 'main', description: 'Refunds.', instructions: 'Refund.', tools: ['refund'] },
        },
        channels: {
          wa: { adapter: whatsApp.adapter, agent: 'support', tenant: 'north' },
          north: desk('north'),
          south: desk('south'),
        },
      });

    const first = await start();
    await first.post('wa', inbound('4915', text(`Refund ${CARD}`)));
    const confirmation = () => whatsApp.posts.find(({ interactive }) => interactive);
    await eventually(confirmation).toBeDefined();
    await first.post('wa', inbound('4915', approval(confirmation())));
    await eventually(slack.texts).toEqual([expect.stringContaining('refund {"card":"***1111"}')]);
    await first.post('wa', inbound('4915', text('I want a person')));
    await eventually(() => slack.texts()[1]).toMatch(/^Wants a person\.\nFor wa:4915\nOpen wait_/);
    await first.harness.close();

    const { harness, post, model, alerts } = await start();
    const [{ session, user }] = await harness.waits.list({ kind: 'transfer' });
    await harness.sessions.hold(session, { user, by: sam });
    await harness.sessions.say(session, { user, by: sam, text: 'Sam here.' });
    await eventually(whatsApp.texts).toContain('Sam here.');
    await post('south', click('USAM', slack.posts[0], 'Approve'));
    await eventually(slack.texts).toContain('You may not decide that.');
    await eventually(() => JSON.stringify(slack.posts[0].blocks)).toContain('Written since');
    expect(paid).toEqual([]);
    await post('north', click('USAM', slack.posts[0], 'Approve'));
    await eventually(() => paid).toEqual([CARD]);
    await harness.sessions.release(session, { user, by: sam });
    await eventually(() => whatsApp.texts().at(-1)).toBe('It is refunded.');

    expect(JSON.stringify([slack.posts, first.model.requests, model.requests])).not.toContain(CARD);
    expect(slack.posts.filter(({ channel }) => channel !== 'north')).toEqual([]);
    expect([...first.alerts, ...alerts]).toEqual([]);
  });
});
