// The processor time for an input ten times as large. About 10 or less is linear, and 100 is quadratic.
// Usage: node bench/input-growth.mjs [NAME…]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness, parseCsv } from 'longrein';
import { scriptedModel } from 'longrein/testing';

const folder = mkdtempSync(join(tmpdir(), 'input-growth-'));
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const prose = (count) => times(count, (index) => `Order ${index} came late, so I'd like 12.50 back.`).join(' ');
const rows = (count) => times(count, (id) => ({ id, name: `Item ${id}` }));

function file(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

async function using(config, work = () => {}) {
  const harness = await createHarness(typeof config === 'string' ? config : { store: ':memory:', log() {}, ...config });
  await work(harness);
  await harness.close();
}

function agent({ calls, result = 'ok', task, work = (harness) => harness.execute({ input: 'Go', ...task }) }) {
  const tools = [
    { name: 't', description: 't', effect: 'read', inputSchema: { type: 'object' }, execute: () => result },
  ];
  const models = { m: scriptedModel(calls ? [{ calls }, 'Done.'] : ['Done.']) };
  const limits = { toolCalls: Infinity, toolCallsPerMinute: Infinity };
  return using({ models, tools, limits, agents: { a: { model: 'm', instructions: 'Help.', tools: ['t'] } } }, work);
}

const operation = { get: { parameters: [{ name: 'q', in: 'query', schema: { type: 'string' } }] } };
const document = (count) => ({
  openapi: '3.0.3',
  servers: [{ url: 'https://service.example' }],
  paths: Object.fromEntries(times(count, (index) => [`/p${index}`, operation])),
});

const CASES = {
  input: [10_000, (count) => agent({ task: { input: prose(count) } })],
  attachment: [10_000, (count) => agent({ task: { attachments: [{ path: file('a.txt', prose(count)) }] } })],
  import: [
    5000,
    (count) => {
      const messages = times(count, (index) => ({ role: index % 2 ? 'assistant' : 'user', content: prose(1) }));
      return agent({ work: (harness) => harness.sessions.import({ session: 's', messages }) });
    },
  ],
  arguments: [10_000, (count) => agent({ calls: [{ name: 't', args: { rows: rows(count) } }] })],
  repair: [3000, (count) => agent({ calls: [{ name: 't', args: `{rows: ${JSON.stringify(rows(count))},}` }] })],
  calls: [100, (count) => agent({ calls: times(count, (id) => ({ name: 't', args: { id } })) })],
  result: [20_000, (count) => agent({ calls: [{ name: 't' }], result: rows(count) })],
  config: [
    3000,
    (count) => using(file('a.yaml', `store: ':memory:'\nroles:\n${times(count, (n) => `  r${n}: [a]\n`).join('')}`)),
  ],
  openapi: [200, (count) => using({ tools: [{ openapi: file('a.json', JSON.stringify(document(count))) }] })],
  csv: [10_000, (count) => parseCsv(Buffer.from(`id;price\n${times(count, (id) => `${id};1,5\n`).join('')}`))],
};

async function cpuMs(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const chosen = process.argv.slice(2);
for (const [name, [size, work]] of Object.entries(CASES)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  await work(size);
  const [small, large] = [await cpuMs(() => work(size)), await cpuMs(() => work(10 * size))];
  console.log(
    `${name.padEnd(11)} ${small.toFixed(0)} ms, then ${large.toFixed(0)} ms: ${(large / small).toFixed(1)} times`,
  );
}
rmSync(folder, { recursive: true });
