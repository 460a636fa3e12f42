import { expect, test } from 'vitest';
import { eventsOf, serveAgent, textOf } from '../server/support.ts';
import { project } from '../support/cli.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { onOneRedis, onRedis, readUntil, steeredModel, twoNodes } from './support.ts';

const ANN = { id: 'ann' };
const LIMITED = { server: { rateLimit: '2/hour' } };

let users = 0;
/** How many of a new user's requests pass, of three to each node. */
async function passing(nodes) {
  const user = { id: `user${users++}` };
  let passed = 0;
  for (const node of nodes) {
    const { send } = await node.signIn(user);
    for (let tries = 0; tries < 3; tries++) passed += Number((await send('/v1/me')).ok);
  }
  return passed;
}

/** Six users in a row, since a cluster keeps each on one of its nodes. */
async function shareAgain(nodes) {
  const some = async () => new Set(await Promise.all(Array.from({ length: 6 }, () => passing(nodes))));
  await expect.poll(some, { interval: 250, timeout: 40_000 }).toEqual(new Set([2]));
}

onRedis('an outage', (servers) => {
  test('leaves each node its own limits, loses no text, and is forgotten once it is over', async () => {
    const model = steeredModel();
    const nodes = await twoNodes(servers, [], () => ({ ...LIMITED, models: model.models }));
    const { id } = await nodes[0].harness.submit({ input: 'Hi', user: ANN });
    await model.say('Before, ');
    const followers = [];
    for (const node of nodes) followers.push(eventsOf(await (await node.signIn(ANN)).send(`/v1/runs/${id}/events`)));
    const read = await Promise.all(followers.map((events) => readUntil(events, 'Before, ')));

    await servers.stop();
    await model.say('during, ');
    expect(await passing(nodes)).toBe(4);
    await servers.start();
    await shareAgain(nodes);
    for (const [at, events] of followers.entries()) read[at].push(...(await readUntil(events, 'during, ')));

    await servers.stop();
    await model.end('after.');
    for (const [at, events] of followers.entries())
      expect(textOf([...read[at], ...(await Array.fromAsync(events))])).toBe('Before, during, after.');
    for (const { logged } of nodes) expect(logged.map(({ code }) => code)).toEqual(['redis_unavailable']);
  });
});

onRedis(
  'a cluster that loses one node',
  (servers) => {
    test('shares what the others hold, and all again once it is back', async () => {
      const nodes = await twoNodes(servers, [], () => LIMITED);
      for (const lost of servers.nodes.slice(0, 2)) {
        await lost.stop();
        const passed = new Set();
        await expect.poll(async () => passed.add(await passing(nodes))).toSatisfy(() => passed.has(2) && passed.has(4));
        await lost.start();
        await shareAgain(nodes);
        await servers.listening(2);
      }
    });
  },
  ['a Redis cluster'],
);

onOneRedis('a fleet goes on', (servers) => {
  const impatient = () => ({ ...LIMITED, redis: { url: servers.url, timeout: 100 } });

  test.for([
    ['frozen', () => servers.freeze(), () => servers.thaw()],
    [
      'out of memory',
      () => servers.cli('config', 'set', 'maxmemory', 1),
      () => servers.cli('config', 'set', 'maxmemory', 0),
    ],
    [
      'loading',
      async () => {
        await servers.cli('eval', "for n = 1, 20000 do redis.call('SET', n, string.rep(n, 30), 'EX', 600) end", 0);
        await servers.cli('save');
        await servers.stop();
        await servers.start(['--key-load-delay', '5000', '--loading-process-events-interval-bytes', '1024']);
        expect(await servers.cli('ping')).toMatch(/^LOADING/);
      },
      () => servers.restart(),
    ],
  ])('while Redis is %s', async ([, begin, end]) => {
    const nodes = await twoNodes(servers, [], impatient);
    await begin();
    expect(await passing(nodes).finally(end)).toBe(4);
    await shareAgain(nodes);
  });

  test('after a flush, which gives no node more than its own limit', async () => {
    const nodes = await twoNodes(servers, [], () => LIMITED);
    const { send } = await nodes[0].signIn(ANN);
    await Promise.all([send('/v1/me'), send('/v1/me')]);
    await servers.cli('flushall');
    await servers.cli('script', 'flush');
    expect((await send('/v1/me')).status).toBe(429);
    expect(await passing(nodes)).toBe(2);
  });

  test('and a run with no rate limit never waits for Redis', async () => {
    const config = { redis: { url: servers.url, timeout: '1h' }, tools: [testTool('refund', 'write')] };
    const { harness, logged } = await openAgent(byStep(calling('refund'), 'Done.'), config);
    await servers.listening(1);
    servers.freeze();
    const run = await harness.execute({ input: 'Hi' }).finally(servers.thaw);
    // A wait would have ended only with the connection, which is logged.
    expect([run.status, logged]).toEqual(['completed', []]);
  });

  test('when it starts before Redis does', async () => {
    await servers.stop();
    const nodes = [await serveAgent([], impatient())];
    expect(await passing(nodes).finally(() => servers.start())).toBe(2);
    await servers.listening(1);
  });
});

onRedis(
  'longrein doctor',
  (servers) => {
    const examine = async (redis) => {
      const { stdout } = await project({ 'longrein.yaml': JSON.stringify({ redis }) }).cli(['doctor', '--json']);
      expect(stdout).not.toContain('hunter');
      return JSON.parse(stdout).findings.find(({ check }) => check === 'redis');
    };

    test('says what answers, or why it cannot be used', async () => {
      const [{ url }] = servers.nodes;
      const isCluster = 'cluster' in servers.redis;
      if (isCluster)
        expect(await examine(url)).toMatchObject({ status: 'fail', hint: expect.stringMatching(/cluster/) });
      else expect((await examine(`redis://127.0.0.1:${await freePort()}`)).message).toContain('ECONNREFUSED');

      const rights = ['on', '>hunter@2', '~longrein:*', '&longrein:*', '+@all', '-@dangerous', '+info'];
      await servers.all('acl', 'setuser', 'app', ...rights);
      const as = (password) => {
        const own = url.replace('//', `//app:${password}@`);
        return examine(isCluster ? { cluster: own } : own);
      };
      expect(await as('hunter%402')).toMatchObject({
        status: 'ok',
        message: expect.stringMatching(/^(Redis|Valkey) \d/),
      });
      expect(await as('hunter3')).toMatchObject({ status: 'fail' });
    });
  },
  ['Redis', 'a Valkey cluster'],
);

test.for(['hunter@localhost:6379', 'redis://:hunter@host/first', { cluster: [] }, { urls: 'redis://:hunter@host' }, 5])(
  'a wrong `redis` is refused, and its password is not shown: %j',
  async (redis) => {
    const error = await openAgent([], { redis }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'invalid_config', message: expect.not.stringContaining('hunter') });
  },
);
