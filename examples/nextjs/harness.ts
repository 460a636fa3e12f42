import { createHarness, defineTool } from 'longrein';
import { z } from 'zod';
import { standIn } from './stand-in';

const refund = defineTool({
  name: 'refund_order',
  description: 'Refund one order of the signed-in customer.',
  inputSchema: z.object({ orderId: z.string() }),
  effect: 'write',
  approval: { confirm: true },
  execute: ({ orderId }) => ({ refunded: orderId }),
});

async function open() {
  const harness = await createHarness({
    models: { main: process.env.MODEL ?? standIn },
    tools: [refund],
    agents: { support: { model: 'main', instructions: 'Help with orders.', tools: ['refund_order'] } },
  });
  // Takes up what a restart has interrupted.
  void harness.work();
  return harness;
}

// One for the process, which outlives the reloads of `next dev`.
const shared = globalThis as { harness?: ReturnType<typeof open> };

export const getHarness = () => (shared.harness ??= open());
