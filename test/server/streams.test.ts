import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Feed } from '../../src/app/server/streams/feed.ts';
import { numbered, parsePosition } from '../../src/app/server/streams/positions.ts';
import { createClient } from '../../src/client/index.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';
import { allEvents, AS_EVENTS, eventsOf, pausingModel, serveAgent, textOf } from './support.ts';

const ANN = { id: 'ann' };
const after = (id) => ({ headers: { 'last-event-id': id } });

/** Starts a run, and leaves at its first text. */
async function leaveEarly(user) {
  const response = await user.send('/v1/runs', { input: 'Hi' }, AS_EVENTS);
  for await (const { type, id } of eventsOf(response))
    if (type === 'text.delta') return { id, path: `${response.headers.get('location')}/events` };
  throw new Error('No text came.');
}

onEachStore('event streams', (newStore) => {
  test('a client that left goes on in mid-answer, on this node and on another', async () => {
    const { models, release } = pausingModel('First half, ', 'second half.');
    const store = await newStore();
    const [here, there] = [await serveAgent([], { models, store }), await serveAgent([], { store })];
    const [annHere, annThere] = [await here.signIn(ANN), await there.signIn(ANN)];
    const { id, path } = await leaveEarly(annHere);
    const responses = [await annHere.send(path, undefined, after(id)), await annThere.send(path, undefined, after(id))];
    release();
    for (const response of responses) {
      const events = await allEvents(response);
      expect(events).toMatchObject([
        { type: 'text.delta', text: 'second half.' },
        { type: 'step.finished' },
        { type: 'run.finished', run: { status: 'completed' } },
      ]);
      expect((await annThere.send(path, undefined, after(events.at(-1).id))).status).toBe(204);
    }
  });

  test('the client follows its run to another node when the first one stops', async () => {
    const store = await newStore();
    const first = await serveAgent([], { store, models: pausingModel('Lost words', '').models, server: { drain: 0 } });
    const { token } = await first.signIn(ANN);
    let url = first.url;
    const client = createClient({ url: '', token, fetch: (path, init) => fetch(url + path, init) });
    const events = [];
    for await (const event of client.stream({ input: 'Hi' })) {
      events.push(event);
      if (event.text !== 'Lost words') continue;
      url = (await serveAgent(() => 'A new answer.', { store })).url;
      await first.serving.close();
    }
    expect(textOf(events.slice(events.findLastIndex(({ type }) => type === 'text.reset')))).toBe('A new answer.');
    expect(events.filter(({ type }) => type.startsWith('run.'))).toMatchObject([
      { type: 'run.started' },
      { run: { status: 'completed' } },
    ]);
  });
});

test('a stream goes on from every one of its ids, also across an approval', async () => {
  const tools = [testTool('look', 'read'), testTool('refund', 'write', undefined, { approval: true })];
  const script = byStep({ text: 'Let me look.', ...calling('look', 'missing') }, calling('refund'), 'All done.');
  const { signIn, harness } = await serveAgent(script, { tools });
  const ann = await signIn(ANN);
  const live = await allEvents(ann.send('/v1/runs', { input: 'Hi' }, AS_EVENTS));
  const { run } = live.at(-1);
  const rest = (id) => allEvents(ann.send(`/v1/runs/${run.id}/events`, undefined, after(id)));
  const outline = (events) => [textOf(events), events.filter(({ type }) => type !== 'text.delta')];
  for (const [index, { id }] of live.slice(0, -2).entries())
    expect(outline(await rest(id))).toEqual(outline(live.slice(index + 1)));

  await harness.decide(run.waits[0].id, { action: 'approve', operator: true });
  const types = (await rest(live.at(-1).id)).map(({ type }) => type);
  expect(types).toEqual(['tool.started', 'tool.finished', 'text.delta', 'step.finished', 'run.finished']);
});

test('wherever a client left and however the text is cut, it ends with the whole answer', async () => {
  const deltas = fc.array(fc.string({ unit: 'binary', minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 6 });
  const numberedAnswer = (texts, from?) =>
    Array.fromAsync(
      numbered([...texts.map((text) => ({ type: 'text.delta', text })), { type: 'step.finished' }], from),
    );
  const property = fc.asyncProperty(deltas, deltas, fc.nat(), fc.boolean(), async (first, other, cut, isSame) => {
    const seen = (await numberedAnswer(first)).slice(0, 1 + (cut % first.length));
    const second = isSame ? first.join('').split('') : other;
    const events = [...seen, ...(await numberedAnswer(second, parsePosition(seen.at(-1).id)))].map(
      ({ event }) => event,
    );
    const reset = events.findLastIndex(({ type }) => type === 'text.reset');
    expect(textOf(events.slice(reset + 1))).toBe(second.join(''));
    if (isSame) expect(reset).toBe(-1);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test('a reader that lags is owed a few large events, and not every small one', async () => {
  const feed = new Feed();
  const reader = feed.read();
  for (let count = 0; count < 100_000; count++) feed.push({ type: 'text.delta', text: 'x' });
  feed.end();
  const events = await Array.fromAsync(reader);
  expect([textOf(events).length, events.length]).toEqual([100_000, 98]);
});

test('a client that leaves a plain request, or reads nothing of a stream, does not hold its run up', async () => {
  const { models, release } = pausingModel('a', 'word '.repeat(200_000));
  const { signIn, harness } = await serveAgent([], { models });
  const ann = await signIn(ANN);
  const leaving = new AbortController();
  ann.send('/v1/runs', { input: 'Hi' }, { signal: leaving.signal }).catch(() => {});
  const unread = await ann.send('/v1/runs', { input: 'Hi' }, AS_EVENTS);
  await vi.waitFor(async () => expect(await harness.runs.list({ status: 'running' })).toHaveLength(2), 5000);
  leaving.abort();
  release();
  await vi.waitFor(async () => expect(await harness.runs.list({ status: 'completed' })).toHaveLength(2), 15_000);
  expect(textOf(await allEvents(unread))).toHaveLength(1_000_001);
});

test("staff who follow a run see its user's card masked", async () => {
  const { signIn } = await serveAgent(({ messages }) => messages[0].content, { roles: { lead: ['runs:read'] } });
  const run = await (await signIn(ANN)).json('/v1/runs', { input: 'Card 4111111111111111' });
  const seen = await allEvents((await signIn({ id: 'sam', roles: ['lead'] })).send(`/v1/runs/${run.id}/events`));
  expect([run.text, textOf(seen)]).toEqual(['Card 4111111111111111', 'Card ***1111']);
  expect(JSON.stringify(seen)).not.toContain('4111111111111111');
});

test('a stream stays whole when its run moves to a tagged worker', async () => {
  const config = { store: await newSqlite(), tools: [testTool('render', 'write', undefined, { tags: ['big'] })] };
  const script = byStep({ text: 'One moment. ', ...calling('render') }, 'Here it is.');
  const [front, big] = [await serveAgent(script, config), await openAgent(script, config)];
  void big.harness.work({ tags: ['big'] });
  await expect.poll(async () => (await front.harness.execute({ input: 'Hi' }), big.model.requests.length)).toBe(1);

  const events = await allEvents((await front.signIn(ANN)).send('/v1/runs', { input: 'Hi' }, AS_EVENTS));
  expect(events.map(({ type, text }) => text ?? `<${type}>`).join('')).toBe(
    '<run.started>One moment. <step.finished><tool.started><tool.finished>Here it is.<step.finished><run.finished>',
  );
  expect(textOf(await Array.fromAsync(front.harness.stream({ input: 'Hi' })))).toBe('One moment. Here it is.');
  expect(big.model.requests).toHaveLength(3);
});
