// Steering, takeover and notices over HTTP, against a scripted model.
import { createClient } from 'longrein/client';
import { expect, test } from 'vitest';
import { calling, testTool } from '../support/harness.ts';
import { serveAgent } from './support.ts';

const roles = { desk: ['sessions:read', 'sessions:hold'] };
const echo = ({ messages }) =>
  messages.flatMap(({ role, note, content }) => (role === 'user' && !note ? content : [])).join('+');

const protocols = {
  ui: (text) => ['/v1/ui/main', { id: 's', messages: [{ id: text, role: 'user', parts: [{ type: 'text', text }] }] }],
  agUi: (content) => [
    '/v1/ag-ui/main',
    { threadId: 's', runId: content, messages: [{ id: content, role: 'user', content }] },
  ],
  openAi: (content, stream = true) => [
    '/v1/chat/completions',
    { model: 'main', stream, messages: [{ role: 'user', content }] },
    { headers: { 'x-session': 's' } },
  ],
  openAiWhole: (content) => protocols.openAi(content, false),
};
const talkAs = (caller, protocol) => async (text) => (await caller.send(...protocols[protocol](text))).text();
const outline = (history) =>
  history.map(({ role, parts }) => `${role}: ${parts.map(({ text }) => text ?? '').join('')}`);

test.for(Object.keys(protocols))('%s tells of an unknown outcome at every request', async (protocol) => {
  const pay = testTool('pay', 'write', () => Promise.reject(new Error('socket hang up')));
  const { signIn } = await serveAgent(() => calling('pay'), { tools: [pay] });
  const talk = talkAs(await signIn({ id: 'ann' }), protocol);
  for (const text of ['pay', 'well?']) expect(await talk(text)).toMatch(/"(delta|content)":"I could not confirm/);
});

test.for(Object.keys(protocols))('%s joins a message to the run in progress', async (protocol) => {
  const [asked, allowed] = [Promise.withResolvers(), Promise.withResolvers()];
  const { signIn, harness } = await serveAgent(
    (request) => (asked.resolve(), allowed.promise.then(() => echo(request))),
  );
  const ann = await signIn({ id: 'ann' });
  const first = talkAs(ann, protocol)('a');
  await asked.promise;
  const second = talkAs(ann, protocol)('b');
  const events = () => Array.fromAsync(harness.sessions.events('s', { user: { id: 'ann' }, follow: false }));
  await expect.poll(async () => (await events()).at(-1), { timeout: 5000 }).toMatchObject({ text: 'b' });
  allowed.resolve();
  for (const answer of await Promise.all([first, second])) expect(answer).toMatch(/"(delta|content)":"a\+b"/);
  expect(outline(await ann.json('/v1/ui/main/s'))).toEqual(['user: a', 'user: b', 'assistant: a+b']);
});

test('staff find, read and take over a chat, which its customer follows as one stream', async () => {
  const { url, signIn } = await serveAgent(echo, { roles });
  const [ann, sam] = [await signIn({ id: 'ann' }), await signIn({ id: 'sam', roles: ['desk'] })];
  const [customer, staff] = [ann, sam].map(({ token }) => createClient({ url, token }));
  const events = customer.sessions.events('s');
  await talkAs(ann, 'ui')('a');
  expect(await staff.sessions.list()).toMatchObject([{ session: 's', user: { id: 'ann' } }]);
  expect(await staff.sessions.messages('s', { user: 'ann' })).toHaveLength(2);
  await expect(staff.sessions.say('s', { user: 'ann', text: 'x' })).rejects.toMatchObject({ status: 409 });
  await expect(customer.sessions.hold('s', { user: 'ann' })).rejects.toMatchObject({ status: 403 });
  expect((await ann.send('/v1/sessions/s/events?user=sam')).status).toBe(403);
  expect((await ann.send('/v1/sessions/s/events?after=x')).status).toBe(400);
  await staff.sessions.hold('s', { user: 'ann' });
  await staff.sessions.say('s', { user: 'ann', text: 'Sam here' });
  expect(await talkAs(ann, 'ui')('b')).toContain('"held":true');
  await staff.sessions.release('s', { user: 'ann' });

  const said = [];
  for await (const event of events) if ('text' in event && said.push(event) === 5) break;
  expect(said.map(({ text }) => text)).toEqual(['a', 'a', 'Sam here', 'b', 'a+b']);
  for await (const event of customer.sessions.events('s', { after: said[2].cursor })) {
    expect(event).toEqual(said[3]);
    break;
  }
  const past = await Array.fromAsync(staff.sessions.events('s', { user: 'ann', follow: false }));
  expect(past.filter((event) => 'text' in event)).toEqual(said);
  const history = ['user: a', 'assistant: a', 'assistant: Sam here', 'user: b', 'assistant: a+b'];
  expect(outline(await ann.json('/v1/ui/main/s'))).toEqual(history);
});
