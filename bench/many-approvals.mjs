// What it costs to decide each approval when one answer of a scripted model has asked for many.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from 'longrein';
import { scriptedModel } from 'longrein/testing';

const pay = { name: 'pay', description: 'Pays.', inputSchema: { type: 'object' }, effect: 'write', approval: true };

// The first round warms the process up.
for (const count of (process.env.COUNTS ?? '125,50,125,500').split(',').map(Number)) {
  const folder = mkdtempSync(join(tmpdir(), 'approvals-'));
  const calls = Array.from({ length: count }, (_, n) => ({ name: 'pay', args: { n } }));
  const harness = await createHarness({
    store: join(folder, 'store.db'),
    limits: { toolCalls: Infinity, toolCallsPerMinute: Infinity },
    models: { main: scriptedModel([{ calls }, 'Done.']) },
    tools: [{ ...pay, execute: () => 'Paid.' }],
    agents: { main: { model: 'main', instructions: 'Pay.', tools: ['pay'] } },
    log() {},
  });
  let run = await harness.execute({ input: 'Pay them all.' });
  const [{ waits }, before] = [run, process.cpuUsage()];
  for (const { id } of waits) run = await harness.decide(id, { action: 'approve', operator: true });
  const { user, system } = process.cpuUsage(before);
  console.log(
    `${waits.length} approvals: ${((user + system) / 1000 / count).toFixed(1)} ms of CPU each; ${run.status}`,
  );
  await harness.close();
  rmSync(folder, { recursive: true });
}
