// Longrein as a peer of the benchmark kit. Every guarantee is on and the tool is a write; only the limits are lifted.
import { createHarness, defineTool } from 'longrein';
import * as z from 'zod';

// The kit opens the same throwaway store from several processes.
const KEY = Buffer.alloc(32, 'bench').toString('base64');
const LIMITS = { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity };

/** The mock makes its keys up, and a write with an id from nowhere is sent back. Naming them leaves that check on. */
function keysFor(id, input) {
  const steps = Number(/(\d+) records/.exec(input)[1]);
  return Array.from({ length: steps }, (_, index) => `${id}-${index + 1}`).join(' ');
}

export async function createDriver(store, { baseURL, lookup }) {
  const harness = await createHarness({
    store,
    key: KEY,
    limits: LIMITS,
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl: baseURL } },
    tools: [
      defineTool({
        name: 'lookup',
        description: 'Look up a record by key.',
        inputSchema: z.object({ key: z.string() }),
        effect: 'write',
        execute: (args) => lookup(args),
      }),
    ],
    agents: { main: { model: 'main', instructions: 'Look up records.', tools: ['lookup'] } },
  });

  return {
    async run(session, input) {
      let text = '';
      const task = { session, input, sessionPrompt: keysFor(session, input) };
      for await (const event of harness.stream(task)) if (event.type === 'text.delta') text += event.text;
      return text;
    },
    // The interrupted write has an unknown outcome, which the driver settles as a person would.
    async resume(session) {
      const [{ id }] = await harness.runs.list({ session });
      for (;;) {
        const run = await harness.resume(id);
        if (run.status !== 'waiting') return run.text;
        const decision = { action: 'resolve', result: 'interrupted', operator: true, drive: false };
        await harness.decide(run.waits[0].id, decision).catch((error) => {
          if (error.code !== 'wait_closed') throw error;
        });
      }
    },
    close: () => harness.close(),
  };
}
