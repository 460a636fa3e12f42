// A user's app with one agent on SQLite, which is bundled and then run with no node_modules.
import { createHarness, defineTool } from 'longrein';

const refund = defineTool({
  name: 'refund',
  description: 'Refund to an account.',
  inputSchema: { type: 'object', properties: { iban: { type: 'string' } } },
  effect: 'write',
  execute: () => 'Refunded.',
});

async function main() {
  const harness = await createHarness({
    store: 'app.db',
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl: process.argv[2] } },
    tools: [refund],
    agents: { support: { model: 'main', instructions: 'Help with orders.', tools: ['refund'] } },
  });
  console.log((await harness.execute({ input: process.argv[3] })).text);
  await harness.close();
}

void main();
