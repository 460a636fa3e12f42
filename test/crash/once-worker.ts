// A worker for the race over `once` keys. Each task lists the orders to refund.
import { createHarness, defineTool, ToolError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

const { store, key, bank } = JSON.parse(process.argv[2]!);

const refund = defineTool({
  name: 'refund',
  description: 'Refund.',
  inputSchema: { type: 'object', properties: { order: { type: 'number' } } },
  effect: 'write',
  once: ['order'],
  timeout: '3s',
  async execute({ order }, call) {
    const query = `order=${order}&key=${call.idempotencyKey}&deadline=${call.deadlineMs}&pid=${process.pid}`;
    const response = await fetch(`${bank}/pay?${query}`, { method: 'POST' });
    if (!response.ok) throw new ToolError('Too late.', { retryable: true });
    return 'Refunded.';
  },
  // It knows only its own call, so it cannot cover up a second one.
  reconcile: async (_, call) => ({ happened: (await fetch(`${bank}/find?key=${call.idempotencyKey}`)).ok }),
});

const model = scriptedModel(({ messages }) =>
  messages.length > 1
    ? 'Done.'
    : { calls: JSON.parse(messages[0].content).map((order) => ({ name: 'refund', args: { order } })) },
);
const agents = { main: { model: 'model', instructions: 'Refund.', tools: ['refund'] } };
const config = { store, key, models: { model }, tools: [refund], agents, retry: { attempts: 10, delay: 10 }, log() {} };
await (await createHarness(config)).work({ concurrency: 22 });
