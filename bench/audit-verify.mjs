// How much faster a store is verified than it was written. The model is scripted and costs nothing, which favours writing.
// Usage: node bench/audit-verify.mjs [postgres://… of an empty database]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness, defineTool } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import * as z from 'zod';

const AT_ONCE = 64;
const SHAPES = [
  { runs: 2048, steps: 1 },
  { runs: 512, steps: 10 },
  { runs: 64, steps: 100 },
];

const folder = mkdtempSync(join(tmpdir(), 'audit-verify-'));
const model = scriptedModel(({ messages }) => {
  model.requests.length = 0;
  const step = (messages.length + 1) / 2;
  return step < Number(messages[0].content) ? { calls: [{ name: 'lookup', args: { key: `k${step}` } }] } : 'Done.';
});
const lookup = defineTool({
  name: 'lookup',
  description: 'Look up a record by key.',
  inputSchema: z.object({ key: z.string() }),
  effect: 'write',
  execute: ({ key }) => ({ key, status: 'shipped', note: 'Left with the neighbour. '.repeat(8) }),
});
const config = {
  store: process.argv[2] ?? join(folder, 'store.db'),
  key: Buffer.alloc(32, 'bench').toString('base64'),
  limits: { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
  models: { model },
  tools: [lookup],
  agents: { main: { model: 'model', instructions: 'Look up records.', tools: ['lookup'] } },
};

async function timed(work) {
  const harness = await createHarness(config);
  const startedMs = performance.now();
  const result = await work(harness);
  const ms = performance.now() - startedMs;
  await harness.close();
  return { ms, result };
}

console.log(
  '| runs | steps | records | write ms | verify ms | times faster |\n| ---: | ---: | ---: | ---: | ---: | ---: |',
);
for (const { runs, steps } of SHAPES) {
  const queue = Array.from({ length: runs }).keys();
  const write = await timed((harness) =>
    Promise.all(
      Array.from({ length: AT_ONCE }, async () => {
        for (const n of queue) await harness.execute({ input: String(steps), user: { id: `u${n % 100}` } });
      }),
    ),
  );
  const { ms, result } = await timed((harness) => harness.audit.verify());
  if (!result.ok) throw new Error(JSON.stringify(result.problems));
  console.log(
    `| ${[runs, steps, result.records, write.ms.toFixed(0), ms.toFixed(0), (write.ms / ms).toFixed(1)].join(' | ')} |`,
  );
  await timed((harness) => harness.store.prune({ olderThan: '0ms' }));
}
rmSync(folder, { recursive: true });
