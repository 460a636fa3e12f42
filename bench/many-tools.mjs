// What 2,000 registered tools add to a step of an agent that uses five. The goal is under 10%.
// The model is scripted and the store is in memory, so nothing hides the cost. Usage: node bench/many-tools.mjs
import { createHarness } from '../src/index.ts';

const [STEPS, RUNS, ROUNDS, WARM_ROUNDS] = [10, 20, 41, 5];
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];
const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };

const model = {
  async generate({ messages }) {
    const step = messages.length >> 1;
    const calls = step < STEPS ? [{ name: `used_${step % 5}`, arguments: `{"key":"k${step}"}` }] : [];
    return { text: step < STEPS ? '' : 'Done.', calls, usage };
  },
};

const toolNamed = (name) => ({
  name,
  description: `Looks up a record of ${name} by its key.`,
  inputSchema: { type: 'object', properties: { key: { type: 'string', description: name } }, required: ['key'] },
  effect: 'write',
  execute: ({ key }) => ({ key }),
});

const sides = [];
for (const count of [5, 2000]) {
  const tools = Array.from({ length: count }, (_, at) => toolNamed(`${at < 5 ? 'used' : 'other'}_${at}`));
  const startMs = performance.now();
  const harness = await createHarness({
    store: ':memory:',
    key: Buffer.alloc(32, 'bench').toString('base64'),
    models: { model },
    tools,
    agents: { main: { model: 'model', instructions: 'Look up records.', tools: ['used_*'] } },
  });
  sides.push({ count, harness, openMs: performance.now() - startMs, times: [] });
}

for (let round = -WARM_ROUNDS; round < ROUNDS; round++) {
  for (const { harness, times } of round % 2 ? sides : sides.toReversed()) {
    const startMs = performance.now();
    for (let run = 0; run < RUNS; run++) {
      const { status, steps } = await harness.execute({ input: 'Go' });
      if (status !== 'completed' || steps !== STEPS + 1) throw new Error(`A run was ${status} after ${steps} steps.`);
    }
    if (round >= 0) times.push((performance.now() - startMs) / RUNS / (STEPS + 1));
  }
}

console.log('| registered tools | µs per step | ms to open |\n| ---: | ---: | ---: |');
for (const { count, harness, openMs, times } of sides) {
  console.log(`| ${count} | ${(1000 * median(times)).toFixed(0)} | ${openMs.toFixed(0)} |`);
  await harness.close();
}
const ratio = median(sides[1].times.map((ms, at) => ms / sides[0].times[at]));
console.log(`\nRatio: ${ratio.toFixed(3)} (the goal is under 1.100)`);
