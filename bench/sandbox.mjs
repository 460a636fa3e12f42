// A warm confined call against a fresh start of @anthropic-ai/sandbox-runtime. The goal is a tenth or less.
// On Linux this needs bubblewrap, socat and ripgrep.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { createHarness } from 'longrein';

const ROUNDS = 40;
const GOAL = 10;

const folder = mkdtempSync(join(tmpdir(), 'longrein-bench-'));
process.chdir(folder);
writeFileSync('add.mjs', 'export default ({ a, b }) => a + b;');
const common = { description: 'Adds.', effect: 'read', inputSchema: { type: 'object' } };
const harness = await createHarness({
  tools: [
    { ...common, name: 'module', module: 'add.mjs' },
    { ...common, name: 'function', execute: ({ a, b }) => a + b },
    { ...common, name: 'process', process: { command: 'echo', args: [3], output: 'json' } },
  ],
});
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
});

async function call(name) {
  if ((await harness.tools.call(name, { a: 1, b: 2 })) !== 3) throw new Error(`${name} gave a wrong sum.`);
}

// Its cheapest start: the proxies are up already, and the command does nothing.
async function startFresh() {
  const [code] = await once(spawn(await SandboxManager.wrapWithSandbox('true'), { shell: true }), 'exit');
  SandboxManager.cleanupAfterCommand();
  if (code !== 0) throw new Error(`The fresh sandbox ended with ${code}.`);
}

const cases = [
  { title: 'fresh @anthropic-ai/sandbox-runtime start', each: 1, run: startFresh },
  { title: 'warm `module` call', each: 20, run: () => call('module') },
  { title: 'the same call to a function tool', each: 20, run: () => call('function') },
  { title: '`process` call, in a fresh sandbox', each: 1, run: () => call('process') },
].map((it) => ({ ...it, times: [] }));
for (let round = -2; round < ROUNDS; round++) {
  for (const { each, run, times } of cases) {
    for (let count = 0; count < each; count++) {
      const start = performance.now();
      await run();
      if (round >= 0) times.push(performance.now() - start);
    }
  }
}
await Promise.all([harness.close(), SandboxManager.reset()]);
rmSync(folder, { recursive: true });

const medians = cases.map(({ times }) => times.toSorted((a, b) => a - b)[times.length >> 1]);
console.log('| Median; calls are journaled on SQLite | ms |\n| --- | ---: |');
for (const [index, { title }] of cases.entries()) console.log(`| ${title} | ${medians[index].toFixed(2)} |`);
console.log(`\nA warm call costs 1/${(medians[0] / medians[1]).toFixed(1)} of a fresh start (goal: 1/${GOAL}).`);
