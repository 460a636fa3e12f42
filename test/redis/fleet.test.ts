// Two nodes of one store, against real servers and scripted models.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { ToolError } from '../../src/base/errors.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { ModelError } from '../../src/models/model.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { Traffic } from '../../src/tools/traffic.ts';
import { allEvents, AS_EVENTS, eventsOf, pausingModel, serveAgent, textOf } from '../server/support.ts';
import { byStep, calling, never, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';
import { onOneRedis, onRedis, readUntil, steeredModel, twoNodes } from './support.ts';

const ANN = { id: 'ann' };
const HI = { input: 'Hi' };

/** An agent whose first model is `first`, and whose fallback says so. */
const withFallback = (first) => ({
  models: { first, spare: scriptedModel(() => 'spare') },
  agent: { model: ['first', 'spare'] },
  retry: { attempts: 5, delay: 0 },
});
const answerOf = async ({ harness }) => (await harness.execute(HI)).text;
const down = () => new ModelError('model_unreachable', 'The connection broke.', 'Try again.');

onRedis('a fleet', (servers) => {
  test("shares a user's rate, and keeps apart from another store's", async () => {
    const server = { rateLimit: '5/hour' };
    const nodes = await twoNodes(servers, [], () => ({ server }));
    const anns = await Promise.all(nodes.map((node) => node.signIn(ANN)));
    const answers = await Promise.all(Array.from({ length: 10 }, (_, n) => anns[n % 2].send('/v1/me')));
    const refused = answers.filter(({ status }) => status === 429);
    expect(refused).toHaveLength(5);
    for (const { headers } of refused) expect(Number(headers.get('retry-after'))).toBeGreaterThan(600);

    const other = await serveAgent([], { redis: servers.redis, server });
    for (const user of [await nodes[0].signIn({ id: 'bob' }), await other.signIn(ANN)])
      expect((await user.send('/v1/me')).status).toBe(200);
  });

  test("shares a tool's rate", async () => {
    const refund = testTool('refund', 'write', undefined, { rateLimit: '3/hour' });
    const nodes = await twoNodes(servers, byStep(calling('refund'), 'Done.'), () => ({ tools: [refund] }), openAgent);
    await Promise.all([...nodes, ...nodes, ...nodes].map(answerOf));
    expect(refund.execute).toHaveBeenCalledTimes(3);
    await answerOf(nodes[1]);
    expect(resultsSeen(nodes[1].model)).toEqual(['Not run: refund is at its rate limit for another 20 minutes.']);
  });

  test("shares a tool's concurrency", async () => {
    let [running, most] = [0, 0];
    async function work() {
      most = Math.max(most, ++running);
      await sleep(40);
      running--;
    }
    const look = testTool('look', 'read', work, { concurrency: 2 });
    const nodes = await twoNodes(servers, byStep(calling('look'), 'Done.'), () => ({ tools: [look] }), openAgent);
    await Promise.all([...nodes, ...nodes, ...nodes, ...nodes].map(answerOf));
    expect(look.execute).toHaveBeenCalledTimes(8);
    expect(most).toBeLessThanOrEqual(2);
    await expect.poll(() => servers.keys('places')).toEqual([]);
  });

  test("shares a tool's breaker", async () => {
    const fail = () => Promise.reject(new ToolError('It is down.', { retryable: true }));
    const policy = { breaker: { failures: 1, rest: '1m' }, retry: { attempts: 1 } };
    const look = testTool('look', 'read', fail, policy);
    const heard = vi.spyOn(Traffic.prototype, 'hear');
    onTestFinished(() => heard.mockRestore());
    const nodes = await twoNodes(servers, byStep(calling('look'), 'Done.'), () => ({ tools: [look] }), openAgent);
    await answerOf(nodes[0]);
    await expect.poll(() => heard.mock.calls.some(([[other]]) => other?.restMs > 0)).toBe(true);
    await answerOf(nodes[1]);
    expect(look.execute).toHaveBeenCalledTimes(1);
    expect(resultsSeen(nodes[1].model)[0]).toContain('keeps failing');
  });

  test("shares a model's rate, and what is over it goes to the fallback", async () => {
    const first = { model: scriptedModel(() => 'first'), rateLimit: '2/hour' };
    const [a, b] = await twoNodes(servers, [], () => withFallback(first), openAgent);
    expect([await answerOf(a), await answerOf(a), await answerOf(b)]).toEqual(['first', 'first', 'spare']);
  });

  test("shares a model's health", async () => {
    const first = scriptedModel(() => new ModelError('no_quota', 'The quota is used up.', 'Pay.'));
    const [a, b] = await twoNodes(servers, [], () => withFallback(first), openAgent);
    expect(await answerOf(a)).toBe('spare');
    await expect.poll(() => b.harness.telemetry.metrics()).toMatch(/breaker\w*\{model="first"\} 1/);
    expect(await answerOf(b)).toBe('spare');
    expect(first.requests).toHaveLength(1);
  });

  test('resumes an event stream in mid-answer on another node, before the answer is whole', async () => {
    const model = steeredModel();
    const [a, b] = await twoNodes(servers, [], () => ({ models: model.models }));
    const response = await (await a.signIn(ANN)).send('/v1/runs', HI, AS_EVENTS);
    const here = eventsOf(response);
    await model.say('One, ');
    const { id } = (await readUntil(here, 'One, ')).at(-1);
    await here.return();
    await model.say('two, ');

    const path = `${response.headers.get('location')}/events`;
    const there = eventsOf(await (await b.signIn(ANN)).send(path, undefined, { headers: { 'last-event-id': id } }));
    const read = await readUntil(there, 'two, ');
    await model.say('three, ');
    read.push(...(await readUntil(there, 'three, ')));
    model.end('four.');
    read.push(...(await Array.fromAsync(there)));
    expect(textOf(read)).toBe('two, three, four.');
    expect(read.filter(({ type }) => type !== 'text.delta')).toMatchObject([
      { type: 'step.finished' },
      { run: { status: 'completed', text: 'One, two, three, four.' } },
    ]);
  });
});

onOneRedis('two nodes', (servers) => {
  test('pace a model together, and tell `onRateLimit`', async () => {
    const [startedAtMs, delays] = [[], []];
    const model = scriptedModel(() => (startedAtMs.push(performance.now()), 'Hello.'));
    const hooks = { onRateLimit: ({ delayMs }) => void delays.push(delayMs) };
    const config = () => ({ models: { scripted: { model, rateLimit: '4/s' } }, hooks });
    const nodes = await twoNodes(servers, [], config, openAgent);
    const beganAtMs = performance.now();
    await Promise.all(Array.from({ length: 8 }, (_, n) => answerOf(nodes[n % 2])));
    // Alone, each node would have let its four through at once.
    for (const [n, atMs] of startedAtMs.entries()) expect(atMs - beganAtMs).toBeGreaterThan((n - 3) * 250 - 20);
    expect([startedAtMs.length, delays.length > 0]).toEqual([8, true]);
  });

  test('get back the token of a call that was cancelled while it waited', async () => {
    const look = testTool('look', 'read', undefined, { rateLimit: '1/50s' });
    const stop = new AbortController();
    const config = () => ({ tools: [look], hooks: { onRateLimit: () => stop.abort() } });
    const [a, b] = await twoNodes(servers, byStep(calling('look'), 'Done.'), config, openAgent);
    await servers.cli('flushall');
    await answerOf(a);
    expect((await b.harness.execute({ ...HI, signal: stop.signal })).status).toBe('cancelled');
    const [key] = await servers.keys('rate');
    await expect.poll(async () => Number(await servers.cli('pttl', key))).toBeLessThan(50_002);
    expect(look.execute).toHaveBeenCalledTimes(1);
  });

  test('leave a model whose queue is long in the fleet', async () => {
    const first = (node) => ({ model: scriptedModel(node === 0 ? never : () => 'first'), concurrency: 1 });
    const config = (node) => ({ ...withFallback(first(node)), ...(node === 0 && { agent: { model: 'first' } }) });
    const [a, b] = await twoNodes(servers, [], config, openAgent);
    expect(await answerOf(b)).toBe('first');
    const stop = new AbortController();
    const stuck = Array.from({ length: 12 }, () => a.harness.execute({ ...HI, signal: stop.signal }));
    await expect.poll(() => answerOf(b), { interval: 100 }).toBe('spare');
    stop.abort();
    await Promise.all(stuck);
    await expect.poll(() => answerOf(b), { interval: 100 }).toBe('first');
  });

  test('show a queued run live, in order with its tools, and take back a broken answer', async () => {
    const model = steeredModel();
    const config = { store: await newSqlite(), redis: servers.redis, models: model.models, retry: { delay: 1 } };
    const tools = [testTool('look', 'read')];
    const [front, worker] = [await openAgent([], { ...config, tools }), await openAgent([], { ...config, tools })];
    await servers.listening(2);
    const { id } = await front.harness.submit({ ...HI, user: ANN });
    const handle = front.harness.handler({ authenticate: () => ANN });
    const events = eventsOf(await handle(new Request(`http://localhost/v1/runs/${id}/events`)));
    void worker.harness.work();

    await model.say('Looking. ');
    const read = await readUntil(events, 'Looking. ');
    await model.end('', { calls: [{ name: 'look', arguments: '{}' }] });
    await model.say('Wrong ');
    read.push(...(await readUntil(events, 'Wrong ')));
    await model.end('', { error: down() });
    await model.say('Right ');
    read.push(...(await readUntil(events, 'Right ')));
    await model.end('answer.');
    read.push(...(await Array.fromAsync(events)));
    expect(read.map(({ type, text }) => text ?? `<${type}>`).join('')).toBe(
      '<run.started>Looking. <step.finished><tool.started><tool.finished>Wrong <text.reset>Right answer.<step.finished><run.finished>',
    );
  });

  test('stream a task whose session the other one holds', async () => {
    const model = steeredModel();
    const [a, b] = await twoNodes(servers, [], () => ({ models: model.models }));
    const first = a.harness.execute({ ...HI, user: ANN, session: 's' });
    await model.say('First.');
    const events = eventsOf(await (await b.signIn(ANN)).send('/v1/runs', { ...HI, session: 's' }, AS_EVENTS));
    await model.end('');
    await first;
    await model.say('Second ');
    const read = await readUntil(events, 'Second ');
    await model.end('answer.');
    expect(textOf([...read, ...(await Array.fromAsync(events))])).toBe('Second answer.');
  });

  test('stream the rest of a run that the other one took over', async () => {
    const [stuck, model, store] = [steeredModel(), steeredModel(), await newSqlite()];
    const a = await serveAgent([], { store, redis: servers.redis, models: stuck.models });
    const b = await openAgent([], { store, redis: servers.redis, models: model.models });
    const events = eventsOf(await (await a.signIn(ANN)).send('/v1/runs', HI, AS_EVENTS));
    await stuck.say('Lost ');
    const read = await readUntil(events, 'Lost ');
    // As if the first had been frozen past its lease.
    const database = await openDatabase(store, systemClock);
    await database.query(sql`UPDATE longrein_sessions SET holder = NULL, due_at = 0 WHERE holder IS NOT NULL`);
    await database.close();
    const resumed = b.harness.resume(read[0].runId);
    await model.say('Found ');
    read.push(...(await readUntil(events, 'Found ')));
    await model.end('again.');
    await resumed;
    read.push(...(await Array.fromAsync(events)));
    expect(read.map(({ type, text }) => text ?? `<${type}>`).join('')).toBe(
      '<run.started>Lost <text.reset>Found again.<step.finished><run.finished>',
    );
  });

  test('show live text to its own user alone, and none that a hook has yet to see', async () => {
    const CARD = '4111111111111111';
    const model = steeredModel();
    const [a, b] = await twoNodes(servers, [], () => ({ models: model.models, roles: { lead: ['runs:read'] } }));
    const { id } = await a.harness.submit({ input: `My card is ${CARD}`, user: ANN });
    const follow = async (user) => (await b.signIn(user)).send(`/v1/runs/${id}/events`);
    const [own, staff] = [eventsOf(await follow(ANN)), allEvents(await follow({ id: 'sam', roles: ['lead'] }))];
    await model.say(`Yours is ${CARD} and theirs is 5555555555554444, which is all that I can find. `);
    const read = [];
    while (!textOf(read).includes('which')) read.push((await own.next()).value);
    await model.end('');
    read.push(...(await Array.fromAsync(own)));
    expect(textOf(read)).toBe(`Yours is ${CARD} and theirs is ***4444, which is all that I can find. `);
    expect(textOf(await staff)).toBe('Yours is ***1111 and theirs is ***4444, which is all that I can find. ');

    const held = pausingModel('A secret ', 'word.');
    const hooks = { beforeResponseRender: () => ({ text: 'No comment.' }) };
    const guarded = await serveAgent([], { redis: servers.redis, models: held.models, hooks });
    const run = await guarded.harness.submit({ ...HI, user: ANN });
    const events = allEvents((await guarded.signIn(ANN)).send(`/v1/runs/${run.id}/events`));
    await servers.cli('config', 'resetstat');
    await expect.poll(() => servers.cli('info', 'commandstats')).toMatch(/cmdstat_publish:calls=[3-9]/);
    held.release();
    expect(textOf(await events)).toBe('No comment.');
  });

  test("join an OpenAI client's retry to its first try, and owe a chat the answer that its history lacked", async () => {
    const { models, release } = pausingModel('Hel', 'lo.');
    const anns = await Promise.all((await twoNodes(servers, [], () => ({ models }))).map((node) => node.signIn(ANN)));
    const body = { model: 'main', messages: [{ role: 'user', content: 'Hi' }] };
    const ask = (node) =>
      anns[node].json('/v1/chat/completions', body, { headers: { 'x-stainless-retry-count': node, 'x-session': 'c' } });
    const first = ask(0);
    await expect.poll(() => anns[0].json('/v1/ui/main/c')).toHaveLength(1);
    release();
    expect((await first).id).toBe((await ask(1)).id);
    expect(await (await anns[1].send('/v1/ui/main/c/stream')).text()).toContain('Hello.');
  });
});
