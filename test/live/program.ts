// A shop's agents on a real model, as a user of the built package would write them. It does one command, prints what
// happens as lines of JSON, and stays alive until it is killed.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import { createHarness, defineTool } from 'longrein';
import { z } from 'zod';

const { model, settings, task, approve, resume } = JSON.parse(process.argv[2]!);

const print = (line: object) => console.log(JSON.stringify(line));

// What leaves the process, since a hook sees a request before it is masked.
subscribe('undici:request:bodyChunkSent', ({ chunk }) => print({ type: 'request', body: `${Buffer.from(chunk)}` }));

/** Each execution goes into a file, which outlives the process. */
const recordedTool = (name: string, result: string, definition: object) =>
  defineTool({
    name,
    ...definition,
    execute(args) {
      appendFileSync('executions.jsonl', `${JSON.stringify({ tool: name, args })}\n`);
      return result;
    },
  });

const order = z.object({ orderId: z.string() });
const tools = [
  recordedTool('find_order', 'The order is in Tromsdalen.', {
    description: 'Find where an order is.',
    inputSchema: order,
    effect: 'read',
  }),
  recordedTool('refund_order', 'Refunded. The receipt number is 5832.', {
    description: 'Refund an order.',
    inputSchema: order,
    effect: 'write',
    approval: true,
  }),
  recordedTool('block_card', 'Blocked. The case number is 7264.', {
    description: 'Block a card.',
    inputSchema: z.object({ card: z.string() }),
    effect: 'write',
  }),
];

const agentWith = (tool: string) => ({
  model: 'main',
  instructions: "You help a shop's customers. Use your tool, and then tell them its result.",
  tools: [tool],
  settings,
});

const harness = await createHarness({
  store: 'store.db',
  models: { main: model },
  limits: { steps: 5 },
  tools,
  agents: {
    orders: agentWith('find_order'),
    refunds: agentWith('refund_order'),
    cards: agentWith('block_card'),
    triage: {
      model: 'main',
      instructions: 'Sort the ticket.',
      settings,
      outputSchema: z.object({ topic: z.enum(['billing', 'delivery']), orderNumber: z.number() }),
    },
  },
});

if (task) for await (const event of harness.stream(task)) print(event);
if (approve) await harness.decide(approve, { action: 'approve', operator: true }, { onEvent: print });
if (resume) await harness.resume(resume, { onEvent: print });
process.stdin.resume();
