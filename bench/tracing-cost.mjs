// What tracing adds to a write in a long session, and the time that one hostile argument takes.
// Usage: node bench/tracing-cost.mjs [steps]
import { deploy, openHarness } from '../src/app/harness.ts';
import { NO_USAGE } from '../src/models/model.ts';
import { argumentsOf } from '../src/plugins/provenance/identifiers.ts';

const [STEPS, WINDOW] = [Number(process.argv[2] ?? 1000), 100];
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

async function measure(isOn) {
  const times = [];
  let [step, askedAt] = [0, 0];
  const id = () => `ORD-${100_000 + (step >> 1)}`;
  const model = {
    async generate() {
      askedAt = performance.now();
      const call =
        step % 2 === 0
          ? { name: 'ticket', arguments: `{"n":${step}}` }
          : { name: 'refund', arguments: `{"order":"${id()}","amount":42.5}` };
      const calls = step < STEPS ? [call] : [];
      return { text: 'Done.', calls, usage: NO_USAGE };
    },
    contextWindow: 1e9,
  };
  const inputSchema = { type: 'object' };
  const ticket = () => (step++, { order: id(), total: 42.5, body: `${step} ${'It arrived late. '.repeat(60)}` });
  const refund = () => void (step++, times.push(performance.now() - askedAt));
  const config = {
    store: ':memory:',
    key: Buffer.alloc(32, 1).toString('base64'),
    provenance: { fromNowhere: isOn, tooEarly: isOn, fromOutside: isOn },
    models: { model },
    tools: [
      { name: 'ticket', description: 'Reads.', inputSchema, effect: 'read', untrusted: ['body'], execute: ticket },
      { name: 'refund', description: 'Pays.', inputSchema, effect: 'write', execute: refund },
    ],
    agents: { main: { model: 'model', instructions: 'Refund.', tools: ['*'] } },
    limits: { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
  };
  const harness = await openHarness(await deploy(config));
  const run = await harness.execute({ input: 'Go' });
  await harness.close();
  if (run.status !== 'completed')
    throw new Error(`The run is ${run.status}: ${run.error?.message ?? run.waits[0].message}`);
  return times;
}

await measure(true);
const [off, on] = [await measure(false), await measure(true)];
for (const end of [WINDOW, on.length >> 1, on.length]) {
  const [without, traced] = [off, on].map((times) => median(times.slice(end - WINDOW, end)).toFixed(2));
  console.log(`up to step ${2 * end}: ${traced} ms from the answer to the write, and ${without} ms without the checks`);
}

for (const unit of ['a', 'a.', 'a-', '*', '@', '1', 'aA', 'www.a.com ']) {
  const text = unit.repeat(1e6 / unit.length);
  const startMs = performance.now();
  argumentsOf({ body: text, to: text, id: text, other: text, [text]: 1 });
  console.log(`five values of a million characters of "${unit}": ${(performance.now() - startMs).toFixed(0)} ms`);
}
