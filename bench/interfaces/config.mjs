// A shop's agents, on a scripted model that answers at once. Every default is on, but for the limits on size.
export const times = (length, make) => Array.from({ length }, (_, index) => make(index));

const THINGS = ['kettle', 'lamp', 'parcel', 'jacket', 'router', 'bicycle', 'sofa'];
const FATES = ['came late', 'was broken', 'went to the wrong door', 'was paid twice', 'is still on its way'];
export const sentence = (n) => `The ${THINGS[n % THINGS.length]} of order ${1000 + n} ${FATES[n % FATES.length]}.`;

/** "rows N" asks for one large result, "steps N" for that many steps, "pay N" for a write, and "refund" for an approval. */
async function generate({ messages }, { onDelta }) {
  const asked = messages.findLastIndex(({ role }) => role === 'user');
  const [wish, count] = messages[asked].content.split(' ');
  const step = (messages.length - asked + 1) / 2;
  const usage = { inputTokens: 100, outputTokens: 10, cachedTokens: 0 };
  const call = (name, args) => ({ text: '', calls: [{ name, arguments: JSON.stringify(args) }], usage });
  if (wish === 'rows' && step === 1) return call('orders', { count: Number(count) });
  if (wish === 'steps' && step < Number(count)) return call('orders', { count: 1, from: step });
  if (wish === 'pay' && step === 1) return call('pay', { count: 1, from: Number(count) });
  if (wish === 'refund' && step === 1) return call('refund', { count: 1 });
  onDelta({ type: 'text.delta', text: sentence(asked) });
  return { text: sentence(asked), calls: [], usage };
}

const tool = (name, description, more) => ({
  name,
  description,
  effect: 'read',
  inputSchema: { type: 'object', properties: { count: { type: 'integer' }, from: { type: 'integer' } } },
  execute: ({ count, from = 0 }) => times(count, (n) => ({ id: from + n, note: sentence(n), total: n * 1.25 })),
  ...more,
});

async function sum(flow, steps) {
  let total = 0;
  for (let index = 0; index < Number(steps); index++) total += await flow.step(`step-${index}`, () => index);
  return total;
}

const agent = (more) => ({
  model: 'main',
  instructions: 'Help with orders.',
  tools: ['orders', 'refund', 'pay'],
  ...more,
});

export const configFor = (tools) => ({
  models: { main: { generate } },
  tools: [
    tool('orders', 'Lists orders.'),
    tool('refund', 'Refunds an order.', { effect: 'write', approval: true }),
    tool('pay', 'Pays an order.', { effect: 'write', once: ['from'] }),
    ...times(tools, (n) => tool(`find_${n}`, `Finds out whether this is so: ${sentence(n)}`)),
  ],
  agents: { clerk: agent(), friend: agent({ memory: true }), expert: agent({ tools: ['*'] }) },
  workflows: [{ name: 'sum', permissions: [], run: sum }],
  roles: { staff: ['*'] },
  limits: { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
  server: { rateLimit: '1000000/s' },
});
