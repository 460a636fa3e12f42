// What `redis` costs a run and saves a session that moves, on PostgreSQL with a scripted model, side by side.
// Usage, after `npm run build`, with PG_BIN and REDIS_BIN set: node bench/redis.mjs
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createHarness, defineTool } from 'longrein';
import { startPostgres } from '../test/support/postgres-server.ts';
import { startRedis } from '../test/support/redis-server.ts';

const [ROUNDS, RUNS, AT_ONCE, STEPS] = [7, 200, 20, 5];
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];
const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
const WORDS = 'Your order has left the warehouse and should be with you on Monday. '.repeat(3).split(/(?<= )/);

async function generate({ messages }, { onDelta }) {
  await sleep(1);
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  if (turn.length < 2 * Number(turn[0].content) - 1)
    return { text: '', calls: [{ name: 'look', arguments: `{"n":${turn.length}}` }], usage };
  for (const text of WORDS) onDelta({ type: 'text.delta', text });
  return { text: WORDS.join(''), calls: [], usage };
}

const [postgres, redis] = [await startPostgres(), await startRedis()];
const look = defineTool({
  name: 'look',
  description: 'Look an order up.',
  effect: 'read',
  inputSchema: { type: 'object', properties: { n: { type: 'number' } } },
  execute: ({ n }) => `${n}: ${WORDS.join('').repeat(3)}`,
});
const config = {
  store: postgres.url,
  key: randomBytes(32).toString('base64'),
  models: { m: { generate } },
  tools: [look],
  agents: { main: { model: 'm', instructions: 'Help.', tools: ['look'] } },
};
const open = (more) => Promise.all([0, 1].map(() => createHarness({ ...config, ...more })));
const fleets = [await open({}), await open({ redis: redis.url })];

async function compare(title, rounds, work) {
  const took = fleets.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [at, nodes] of fleets.entries()) {
      const startMs = performance.now();
      await work(nodes[round % 2], at);
      // The first round warms up.
      if (round > 0) took[at].push(performance.now() - startMs);
    }
  }
  const [without, shared] = took.map(median);
  console.log(`| ${title} | ${without.toFixed(1)} | ${shared.toFixed(1)} | ${(shared / without).toFixed(2)} |`);
}

try {
  console.log('| ms | without Redis | with | ratio |\n| --- | ---: | ---: | ---: |');
  await compare(`${RUNS} runs of ${STEPS} steps`, ROUNDS, (node) =>
    Promise.all(
      Array.from({ length: AT_ONCE }, async () => {
        for (let run = 0; run < RUNS / AT_ONCE; run++) await node.execute({ input: String(STEPS) });
      }),
    ),
  );
  for (const turns of [5, 20, 60]) {
    const task = (at, steps) => ({ session: `${turns}/${at}`, input: String(steps) });
    for (const [at, [node]] of fleets.entries()) for (let n = 0; n < turns; n++) await node.execute(task(at, STEPS));
    await compare(`A turn on another node, after ${turns} such runs`, 3 * ROUNDS, (node, at) =>
      node.execute(task(at, 1)),
    );
  }
} finally {
  for (const node of fleets.flat()) await node.close();
  await redis.remove();
  postgres.remove();
}
