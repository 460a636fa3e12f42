// A warm confined Python call against a plain MCP stdio call to the same function. The goal is no more.
// It needs python/.venv, from `node scripts/python-env.js`.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { deploy, openHarness } from '../src/app/harness.ts';

const [ROUNDS, EACH] = [30, 20];
const ADD = 'def add(a: int, b: int) -> int:\n    "Adds."\n    return a + b\n';

const interpreter = join(import.meta.dirname, '../python/.venv/bin/python');
const folder = mkdtempSync(join(tmpdir(), 'longrein-bench-'));
process.chdir(folder);
writeFileSync('tools.py', `from longrein import tool\n@tool(effect="read")\n${ADD}`);
writeFileSync('plain.py', `from mcp.server import MCPServer\napp = MCPServer("plain")\n@app.tool()\n${ADD}app.run()`);
const mcp = { command: interpreter, args: ['plain.py'] };
const deployment = await deploy({
  tools: [
    {
      name: 'inline',
      description: 'Adds.',
      effect: 'read',
      inputSchema: { type: 'object' },
      execute: ({ a, b }) => a + b,
    },
    { python: { path: 'tools.py', interpreter } },
    { mcp, prefix: 'mcp_', overrides: { add: { effect: 'read' } } },
  ],
});
const harness = await openHarness(deployment);
const client = new Client({ name: 'bench', version: '1' });
await client.connect(new StdioClientTransport(mcp));

const args = { a: 1, b: 2 };
const [python, user] = [deployment.tools.find('add'), { id: 'local' }];
/** All that lies between the journal's two commits: a place, the deadline, the pool, the pipe, and Python's checks. */
const callUnjournaled = () =>
  python.execute(args, {
    user,
    runId: 'run_1',
    session: 'session',
    idempotencyKey: 'key',
    deadlineMs: Date.now() + 30_000,
    signal: new AbortController().signal,
  });
const cases = [
  { title: 'warm confined `python` call, journaled', run: () => harness.tools.call('add', args) },
  { title: 'MCP stdio call, journaled', run: () => harness.tools.call('mcp_add', args) },
  { title: 'warm confined `python` call, with no journal', run: callUnjournaled },
  {
    title: 'MCP stdio call, with no harness',
    run: async () => (await client.callTool({ name: 'add', arguments: args })).structuredContent,
  },
  { title: 'function tool: the journal alone', run: () => harness.tools.call('inline', args) },
].map((it) => ({ ...it, times: [] }));
for (let round = -3; round < ROUNDS; round++) {
  for (const { title, run, times } of cases) {
    for (let count = 0; count < EACH; count++) {
      const start = performance.now();
      const sum = await run();
      if (round >= 0) times.push(performance.now() - start);
      if (Number(sum.result ?? sum) !== 3) throw new Error(`${title} gave ${JSON.stringify(sum)}.`);
    }
  }
}
await Promise.all([harness.close(), client.close()]);
rmSync(folder, { recursive: true });

const medians = cases.map(({ times }) => times.toSorted((a, b) => a - b)[times.length >> 1]);
console.log('| Median | ms |\n| --- | ---: |');
for (const [index, { title }] of cases.entries()) console.log(`| ${title} | ${medians[index].toFixed(2)} |`);
const ratio = (ours, theirs) => (medians[ours] / medians[theirs]).toFixed(2);
console.log(`\nPython over MCP (goal: 1 or less): ${ratio(0, 1)} with both journaled, ${ratio(2, 3)} with neither.`);
console.log(`A journaled Python call over a bare MCP call, which commits nothing: ${ratio(0, 3)}.`);
