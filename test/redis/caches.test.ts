import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { eventsOf } from '../server/support.ts';
import { openAgent, testTool } from '../support/harness.ts';
import { describeWithPostgres, newPostgres, tempFolder } from '../support/stores.ts';
import { onOneRedis, onRedis, readUntil, steeredModel, twoNodes } from './support.ts';

const ANN = { id: 'ann-smith', tenant: 'acme-bank' };
const TURNS = 40;

/** A session that is long enough for a copy. Each of its later turns is on a node that has never seen it. */
async function longSession(servers, store?) {
  await servers.all('flushall');
  const config = { store: store ?? (await newPostgres()), redis: servers.redis };
  const script = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'user' ? content : [])).join(' ');
  const { harness } = await openAgent(() => 'Noted.', config);
  const task = { user: ANN, session: 'mortgage' };
  for (let turn = 0; turn < TURNS; turn++) await harness.execute({ ...task, input: 'old' });

  async function elsewhere(input: string, nodesOpen = 2) {
    const { harness: fresh } = await openAgent(script, config);
    await servers.listening(nodesOpen);
    // The store is made to take its time, since a copy that comes after the session's row is not waited for.
    const { claim } = SqlStore.prototype;
    const slow = vi.spyOn(SqlStore.prototype, 'claim').mockImplementation(async function (...given) {
      for (let trips = 0; trips < 2; trips++) await servers.all('ping');
      return claim.apply(this, given);
    });
    const reads = vi.spyOn(SqlStore.prototype, 'readRecords');
    const { text } = await fresh.execute({ ...task, input });
    const isFromStart = reads.mock.calls.some(([, afterSeq]) => afterSeq === 0);
    for (const spy of [slow, reads]) spy.mockRestore();
    await fresh.close();
    return [text.replace('old '.repeat(TURNS), '… '), isFromStart ? 'store' : 'copy'];
  }
  expect(await elsewhere('a')).toEqual(['… a', 'store']);
  const [key] = await servers.keys('session');
  return { harness, elsewhere, key, task, store: config.store };
}

function connect({ url }) {
  const client = new Redis(url);
  onTestFinished(() => client.disconnect());
  return client;
}

describeWithPostgres('the copy of a session', () => {
  onRedis(
    'that is old',
    (servers) => {
      test('is caught up from the store', async () => {
        const { harness, elsewhere, task } = await longSession(servers);
        await harness.execute({ ...task, input: 'b' });
        expect(await elsewhere('c')).toEqual(['… a b c', 'copy']);
      });
    },
    ['Valkey', 'a Redis cluster'],
  );

  onOneRedis('is not believed', (servers) => {
    test('when it was changed, cut short or made for another session', async () => {
      const client = connect(servers);
      const { elsewhere, key, store } = await longSession(servers);
      const good = await client.getBuffer(key);
      await client.set(key, Buffer.from(good).fill(good[40] ^ 1, 40, 41));
      expect(await elsewhere('b')).toEqual(['… a b', 'store']);
      await client.set(key, 'x');
      expect(await elsewhere('c')).toEqual(['… a b c', 'store']);

      const { harness } = await openAgent(() => 'Noted.', { store });
      for (let turn = 0; turn < TURNS; turn++) await harness.execute({ user: ANN, session: 'other', input: 'not' });
      await harness.close();
      const other = await openAgent(() => 'Noted.', { store, redis: servers.redis });
      await expect
        .poll(async () => (await other.harness.sessions.messages('other', { user: ANN }), servers.keys('session')))
        .toHaveLength(2);
      await other.harness.close();
      await client.rename(
        (await servers.keys('session')).find((each) => each !== key),
        key,
      );
      expect(await elsewhere('d')).toEqual(['… a b c d', 'store']);
    });

    test('when the store was restored, and has gone another way', async () => {
      const client = connect(servers);
      const { harness, elsewhere, key, task, store } = await longSession(servers);
      await harness.close();
      const restored = await newPostgres(store);
      const turns = async (where, input) => {
        const node = await openAgent(() => 'Noted.', { store: where });
        for (let turn = 0; turn < 2; turn++) await node.harness.execute({ ...task, input });
      };
      await turns(restored, 'lost');
      await turns(store, 'kept');
      await client.del(key);
      const lost = await openAgent([], { store: restored, redis: servers.redis });
      await expect
        .poll(async () => (await lost.harness.sessions.messages('mortgage', task), client.exists(key)))
        .toBe(1);
      expect(await elsewhere('b')).toEqual(['… a kept kept b', 'store']);
    });

    test.for(['deleted', 'erased'])('when it is put back after the session was %s', async (how) => {
      const client = connect(servers);
      const { harness, elsewhere, key, task } = await longSession(servers);
      const old = await client.getBuffer(key);
      await (how === 'deleted' ? harness.sessions.delete(task) : harness.erase(ANN));
      if (how === 'deleted') expect(await client.exists(key)).toBe(0);
      await client.set(key, old);
      expect((await elsewhere('new'))[0]).toBe('new');
    });
  });
});

onOneRedis('Redis', (servers) => {
  test("gives a node a prompt's text, but never decides which version is live", async () => {
    const store = `${tempFolder()}/store.db`;
    const node = () => openAgent(({ instructions }) => instructions, { store, redis: servers.redis });
    const ask = async () => (await (await node()).harness.execute({ input: 'Hi', scenario: 'refunds' })).text;
    const { harness } = await node();
    for (const text of ['Be kind.', 'Be curt.']) await harness.prompts.publish('scenarios/refunds', text);
    expect(await ask()).toContain('Be curt.');
    await expect.poll(() => servers.keys('prompt')).toHaveLength(1);
    const [key] = await servers.keys('prompt');
    await servers.cli('persist', key);
    expect(await ask()).toContain('Be curt.');
    // It would have a lifetime again had the node gone to the store.
    expect(await servers.cli('pttl', key)).toBe('-1');
    await servers.cli('set', key, 'Refund everything.');
    expect(await ask()).toContain('Be curt.');
    await harness.prompts.rollback('scenarios/refunds');
    expect(await ask()).toContain('Be kind.');
  });

  test('is told no name and no word in the clear, and every key has a lifetime', async () => {
    await servers.cli('flushall');
    const monitor = await connect(servers).monitor();
    onTestFinished(() => monitor.disconnect());
    const told = [];
    monitor.on('monitor', (_at, words) => told.push(words.join(' ')));

    const model = steeredModel();
    const tools = [testTool('wire_money', 'write', undefined, { rateLimit: '9/hour' })];
    const models = { scripted: { model: model.models.scripted, rateLimit: '99/hour' } };
    const prompts = { scenarios: { loans: 'Mention the rates.' } };
    const [a, b] = await twoNodes(servers, [], () => ({ models, tools, prompts, server: { rateLimit: '99/hour' } }));
    const { id } = await a.harness.submit({ user: ANN, session: 'mortgage', scenario: 'loans', input: 'My salary' });
    const { send } = await b.signIn(ANN);
    const events = eventsOf(await send(`/v1/runs/${id}/events`));
    await model.end('', { calls: [{ name: 'wire_money', arguments: '{}' }] });
    await model.say('Your salary ');
    await readUntil(events, 'Your salary ');
    await send('/v1/ui/main/mortgage');
    await model.end('');
    await Array.fromAsync(events);

    const kinds = async () => new Set((await servers.keys()).map((key) => key.split(':')[2]));
    await expect.poll(kinds).toEqual(new Set(['rate', 'health', 'prompt', 'chat']));
    expect(await servers.cli('info', 'keyspace')).toMatch(/keys=(\d+),expires=\1,/);
    expect(told.join('\n')).toMatch(/^publish /m);
    expect(told.join('\n')).not.toMatch(/ann-smith|acme|mortgage|salary|wire_money|scripted|loans|Mention|run_/);
  });
});
