import { defineTool, ToolError } from 'longrein';
import { z } from 'zod';

// Stands in for your own shop.
const orders = new Map([
  ['17', { item: 'teapot', status: 'delivered', total: 40 }],
  ['18', { item: 'kettle', status: 'delivered', total: 65 }],
]);

function findOrder(orderId: string) {
  const order = orders.get(orderId);
  if (!order) throw new ToolError(`There is no order ${orderId}.`);
  return order;
}

const inputSchema = z.object({ orderId: z.string().describe('The number of the order, such as "17".') });

export const getOrder = defineTool({
  name: 'get_order',
  description: 'Give the status and total of one order.',
  inputSchema,
  effect: 'read',
  execute: ({ orderId }) => findOrder(orderId),
});

export const refundOrder = defineTool({
  name: 'refund_order',
  description: 'Pay back the whole of one order.',
  inputSchema,
  effect: 'write', // It is never repeated blindly, even after a crash.
  approval: true, // A person must approve each call.
  once: ['orderId'], // Each order is refunded once, whoever asks and in whichever chat.
  // Call your payment service here, and send it `call.idempotencyKey` from the second argument.
  execute: ({ orderId }) => ({ orderId, refunded: findOrder(orderId).total }),
});
