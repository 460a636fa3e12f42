import { expect, test } from 'vitest';
import * as z from 'zod';
import { ModelError } from '../../src/index.ts';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';

const CARD = '4111 1111 1111 1111';
const script = byStep(...['1', '2', '3'].map((id) => calling(['look', { id }])), '{"done":true}');
const look = (more?) => testTool('look', 'read', ({ id }) => `Row ${id}: ${'paid '.repeat(60)}${CARD}`, more);

async function serve({ play = script, ...config } = {}) {
  const served = await serveAgent(play, { tools: [look()], roles: { staff: ['runs:read'] }, ...config });
  const staff = await served.signIn({ id: 'staff', roles: ['staff'] });
  return { ...served, sent: (run, number) => staff.json(`/v1/runs/${run.id}/requests/${number}`) };
}

const plain = ({ inputTokens, ...request }) => JSON.parse(JSON.stringify(request));
const hook = (beforeModelInvoke) => ({ hooks: { beforeModelInvoke } });
const note = (content) => ({ role: 'user', content, note: true });
let tries = 0;

test.each([
  ['masking', {}],
  ['no masking', { pii: false }],
  [
    'settings and an output schema',
    { agent: { settings: { toolChoice: 'required' }, outputSchema: z.object({ done: z.boolean() }) } },
  ],
  ["Longrein's own tools", { agent: { memory: true, toolSearch: true, stages: { one: { next: ['two'] }, two: {} } } }],
  ['a model that makes a value up', { play: () => `Is it ${CARD}?` }],
  [
    'retries',
    {
      retry: { delay: 1 },
      play: (asked) => (++tries % 2 ? new ModelError('model_overloaded', 'Busy.', '') : script(asked)),
    },
  ],
  [
    'a hook that differs each time',
    hook(({ instructions, messages }) => ({
      instructions: `${instructions}\n${Math.random()}`,
      messages: [...messages, note(`${Math.random()}`)],
      settings: { temperature: Math.random() },
      tools: messages.length > 4 ? [] : undefined,
    })),
  ],
  [
    'a hook that rewrites every message',
    hook(({ messages }) => ({
      messages: messages.map((each) => ({ ...each, content: each.content.replaceAll('a', 'A') })),
    })),
  ],
])('each request is shown as the model got it, with %s', async (_, config) => {
  const { harness, model, sent } = await serve(config);
  for (const input of ['Look it up.', `And ${CARD}.`]) {
    model.requests.length = 0;
    const run = await harness.execute({ input, session: 's' });
    expect(run.status).toBe('completed');
    for (const [index, request] of model.requests.entries())
      expect(await sent(run, index + 1)).toEqual({ ...plain(request), inexact: [] });
    expect(await sent(run, model.requests.length + 1)).toMatchObject({ code: 'request_not_found' });
  }
});

test("a hook's change is kept without the history, and showing it runs no hook", async () => {
  let calls = 0;
  const play = ({ messages }) => (messages.length < 80 ? calling(['look', { id: `${messages.length}` }]) : 'Done.');
  const shout = ({ messages }) => (
    calls++,
    { messages: messages.map((each) => ({ ...each, content: `${each.content}!` })) }
  );
  const { harness, model, sent } = await serve({ play, ...hook(shout), limits: { steps: 50, toolCallsPerMinute: 50 } });
  const run = await harness.execute({ input: 'Look.' });
  const changes = (await harness.runs.events(run.id)).filter(({ type }) => type === 'request.changed');
  expect(Math.max(...changes.map(({ parts }) => parts.messages.between.length))).toBe(2);
  expect(await sent(run, 41)).toEqual({ ...plain(model.requests[40]), inexact: [] });
  expect(calls).toBe(41);
});

test('a request after a compaction, and one with a file, are shown', async () => {
  const { harness, model, sent } = await serve({ play: () => 'Noted.', context: { window: 4000 } });
  let run;
  for (let turn = 0; turn < 9; turn++) {
    run = await harness.execute({ session: 's', input: 'The parcel is late. '.repeat(75) });
    expect(await sent(run, 1)).toEqual({ ...plain(model.requests.at(-1)), inexact: [] });
  }
  expect(model.requests.length).toBeGreaterThan(9);
  const attachments = [{ data: Buffer.from('GIF89a'), mediaType: 'image/gif', name: 'box.gif' }];
  const { messages } = await sent(await harness.execute({ input: 'See.', attachments }), 1);
  expect(messages.flatMap(({ files }) => files ?? [])).toEqual([{ name: 'box.gif', mediaType: 'image/gif', bytes: 6 }]);
});

test('what can no longer be made exactly is said to be inexact', async () => {
  const store = await newSqlite();
  const { harness, model, sent } = await serve({
    store,
    ...hook(({ messages }) => messages.length > 1 && { instructions: 'long '.repeat(9000) }),
  });
  const run = await harness.execute({ input: 'Look.' });
  expect((await sent(run, 2)).inexact).toEqual(['hook']);
  const { instructions, messages } = plain(model.requests[0]);
  const under = async (config) => (await serve({ store, ...config })).sent(run, 1);
  expect(await under({ agent: { instructions: 'New.' } })).toMatchObject({ instructions, messages, inexact: [] });
  expect(await under({ tools: [look({ description: 'New.' })] })).toMatchObject({ messages, inexact: ['definitions'] });
  const others = { agents: { other: { model: 'scripted', instructions: 'Other.' } }, tools: [] };
  expect(await under(others)).toMatchObject({
    instructions,
    messages,
    tools: [{ name: 'look' }],
    inexact: ['definitions'],
  });
});
