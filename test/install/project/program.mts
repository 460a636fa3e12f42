// A user's program. Its types are checked against the installed package, and then it is run.
import { createHarness, defineTool } from 'longrein';
import { createClient } from 'longrein/client';
import { scriptedModel } from 'longrein/testing';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund_order',
  description: 'Refund one order.',
  inputSchema: z.object({ orderId: z.string() }),
  effect: 'write',
  approval: true,
  execute: ({ orderId }) => `Refunded ${orderId.trim()}.`,
});

const harness = await createHarness({
  models: { main: 'openai/gpt-5-mini', script: scriptedModel([]) },
  tools: [refund],
  agents: { support: { model: 'main', instructions: 'Help with orders.', tools: ['refund_order'] } },
  log: ({ message, traceId }) => console.error(message, traceId),
});

const { waits } = await harness.execute({ input: 'Refund order 17' });
const run = await harness.decide(waits[0].id, { action: 'approve', operator: true });
console.log(run.text);
await harness.close();

export async function mistakes() {
  // @ts-expect-error There is no such agent.
  await harness.execute({ agent: 'sales', input: '' });
  // @ts-expect-error A run has no such field.
  return (await createClient({ url: '', token: '' }).execute({ input: '' })).txt;
}
