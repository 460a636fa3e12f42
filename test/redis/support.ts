import { afterAll, beforeAll, expect } from 'vitest';
import { serveAgent, textOf } from '../server/support.ts';
import { describeWith } from '../support/needs.ts';
import { findRedis, findValkey, startRedis, startRedisCluster } from '../support/redis-server.ts';
import { newSqlite } from '../support/stores.ts';

async function single(programs) {
  const server = await startRedis(programs);
  return { ...server, nodes: [server], address: { url: server.url } };
}

async function cluster(programs) {
  const servers = await startRedisCluster(programs);
  return { ...servers, address: { cluster: servers.urls.slice(0, 2) } };
}

const SETUPS = [
  ['Redis', findRedis, single],
  ['Valkey', findValkey, single],
  ['a Redis cluster', findRedis, cluster],
  ['a Valkey cluster', findValkey, cluster],
] as const;

/** `suite` gets the running servers, and the `redis` config. Its timeout is long, since the machine may be slow. */
export function onRedis(title: string, suite, only?: string[]) {
  for (const [name, find, start] of SETUPS.filter(([each]) => only?.includes(each) ?? true))
    describeWith(name, find(), `${title}, on ${name}`, () => {
      const servers = {
        all: (...command) => Promise.all(servers.nodes.map((node) => node.cli(...command))),
        keys: async (kind = '*') => (await servers.all('keys', `longrein:*:${kind}:*`)).join('\n').match(/.+/g) ?? [],
        /** Resolves once so many nodes are reached by what is published. */
        listening: (nodes: number) =>
          expect
            .poll(async () => (await servers.all('pubsub', 'channels')).join('\n').match(/.+/g) ?? [])
            .toHaveLength(nodes),
      };
      beforeAll(async () => {
        const started = await start(find());
        Object.assign(servers, started, { redis: { ...started.address, timeout: '10s' } });
      });
      afterAll(() => servers.remove());
      suite(servers);
    });
}

export const onOneRedis = (title: string, suite) => onRedis(title, suite, ['Redis']);

/** A scripted model that writes what the test tells it to, when it is told. */
export function steeredModel() {
  let current = Promise.withResolvers();
  const generate = (_request, { onDelta, signal }) =>
    new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      current.resolve({ onDelta, resolve, reject, text: '' });
    });
  async function say(text) {
    const call = await current.promise;
    call.text += text;
    call.onDelta({ type: 'text.delta', text });
    return call;
  }
  async function end(text, { calls = [], error } = {}) {
    const call = await say(text);
    current = Promise.withResolvers();
    if (error) call.reject(error);
    else call.resolve({ text: call.text, calls, usage: { inputTokens: 1, outputTokens: 1, cachedTokens: 0 } });
  }
  return { models: { scripted: { generate } }, say, end };
}

export async function twoNodes(servers, script, config = () => ({}), open = serveAgent) {
  const shared = { store: await newSqlite(), redis: servers.redis };
  const nodes = [await open(script, { ...shared, ...config(0) }), await open(script, { ...shared, ...config(1) })];
  await servers.listening(2);
  return nodes;
}

export async function readUntil(events, text: string) {
  const read = [];
  while (!textOf(read).endsWith(text)) read.push((await events.next()).value);
  return read;
}
