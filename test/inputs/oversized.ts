// Sends each kind of input past its limit, and prints what came back. Its test runs it with little memory.
import { truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createHarness, parseCsv } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

const MB = 2 ** 20;
const HUGE = 'a'.repeat(20 * MB);
const BACKTRACKS = '^([a-z]+ ?)+$';
const ALMOST = `${'a'.repeat(60)}!`;
const BASE = { store: ':memory:', log() {}, retry: { attempts: 0 } };

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (depth) => times(depth, () => 0).reduce((a) => ({ a }), {});
const ALIAS_BOMB = times(12, (n) => `a${n}: &a${n} [${times(9, () => (n ? `*a${n - 1}` : 'x')).join()}]\n`).join('');

function file(name, text) {
  writeFileSync(name, text);
  return name;
}

function open({ script = () => 'ok', tool = {}, agent = {}, ...config } = {}) {
  const tools = [
    { name: 't', description: 't', effect: 'read', inputSchema: { type: 'object' }, execute: () => 'ok', ...tool },
  ];
  const agents = { a: { model: 'm', instructions: 'Help.', tools: ['t'], ...agent } };
  return createHarness({ ...BASE, models: { m: scriptedModel(script) }, tools, agents, ...config });
}

const run = async (task, config?) => (await open(config)).execute({ input: 'Hi', ...task });
const calling = (args) => [{ calls: [{ name: 't', args }] }, ({ messages }) => messages.at(-1).content];
const withProperty = (a) => ({ inputSchema: { type: 'object', properties: { a } } });
const importing = async (messages) => (await open()).sessions.import({ session: 's', messages });
const openApi = (name, text) => open({ tools: [{ openapi: file(name, text) }] });
const flow = async (body) => (await open({ workflows: [{ name: 'w', run: body }] })).execute({ workflow: 'w' });

async function decide(decision) {
  const harness = await open({ script: calling({}), tool: { approval: true } });
  return harness.decide((await harness.execute({ input: 'Hi' })).waits[0].id, { operator: true, ...decision });
}

/** A model server that sends `chunk` until it is cut off. */
async function endless(chunk) {
  const server = createServer((_, response) => {
    const write = () => response.write(chunk) && write();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).on('drain', write).write('data: ');
    write();
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  return run({}, { models: { m: { provider: 'openai-compatible', model: 'm', contextWindow: 8000, baseUrl } } });
}

const CASES = {
  'long input': () => run({ input: HUGE }),
  'deep input': () => run({ input: nested(100_000) }),
  'input that shares one object': () => run({ input: times(60, () => 0).reduce((a) => [a, a], 'x') }),
  'long user': () => run({ user: { id: HUGE } }),
  'deep claims': () => run({ user: { id: 'u', claims: nested(100_000) } }),
  attachments() {
    truncateSync(file('big.bin', ''), 60 * MB);
    return run({ attachments: times(20, () => ({ path: 'big.bin' })) });
  },
  'long history': () => importing(times(100, () => ({ role: 'user', content: HUGE }))),
  'many messages': () => importing(times(100_001, () => ({ role: 'user', content: 'a' }))),
  'deep message': () => importing([{ role: 'assistant', content: [{ type: 'tool-call', input: nested(100_000) }] }]),
  'long answer': () => run({}, { script: calling({ a: HUGE }) }),
  'many calls': () => run({}, { script: [{ calls: times(20_000, () => ({ name: 't' })) }] }),
  'deep arguments': () => run({}, { script: calling('['.repeat(100_000)) }),
  'long result': () => run({}, { script: calling({}), tool: { execute: () => HUGE } }),
  'endless stream': () => endless('a'.repeat(65_536)),
  'endless stream of the AI SDK'() {
    const stream = new ReadableStream({
      pull: (into) => into.enqueue({ type: 'reasoning-delta', id: '1', delta: 'a '.repeat(9000) }),
    });
    const m = {
      specificationVersion: 'v4',
      provider: 'own',
      modelId: 'm',
      supportedUrls: {},
      doStream: () => ({ stream }),
      doGenerate() {},
    };
    return run({}, { models: { m } });
  },
  'deep schema': () => open({ tool: withProperty(nested(3000)) }),
  'pattern of a schema': () => run({}, { script: calling({ a: ALMOST }), tool: withProperty({ pattern: BACKTRACKS }) }),
  'pattern of a guardrail': () =>
    run({ input: ALMOST }, { agent: { guardrails: { input: [{ pattern: BACKTRACKS }] } } }),
  'pattern of a secret': () => run({ input: ALMOST }, { pii: { patterns: { own: BACKTRACKS } } }),
  'long note': () => decide({ action: 'deny', note: HUGE }),
  'deep edit': () => decide({ action: 'approve', args: nested(100_000) }),
  'deep callback': async () => (await open()).callback('token', { result: nested(100_000) }),
  'long step arguments': () => flow((steps) => steps.tool('a', 't', { a: HUGE })),
  'long workflow output': () => flow(() => times(100, () => HUGE)),
  'long memory': async () => (await open()).memory.add({ text: HUGE }),
  'long config': () => createHarness(file('a.yaml', HUGE)),
  'deep config': () => createHarness(file('a.yaml', '['.repeat(500_000))),
  'config of many values': () => createHarness(file('a.yaml', `a: [${'a,'.repeat(3 * MB)}]`)),
  'aliases in a config': () => createHarness(file('a.yaml', ALIAS_BOMB)),
  'alias of itself': () => createHarness(file('a.yaml', 'roles: &a { a: *a }')),
  'deep OpenAPI': () => openApi('a.json', `{"openapi":"3.0.0","x":${'['.repeat(MB)}${']'.repeat(MB)}}`),
  'aliases in OpenAPI': () => openApi('a.yaml', `openapi: 3.0.0\n${ALIAS_BOMB}`),
  'many cells': () => parseCsv(Buffer.alloc(20 * MB, ',')),
};

const told = {};
for (const [name, send] of Object.entries(CASES)) {
  told[name] = await Promise.resolve()
    .then(send)
    .then(
      (ended) => `${ended?.status}: ${ended?.error?.message ?? ended?.text}`.slice(0, 300),
      (error) => `${error.code}: ${error.message}`.slice(0, 300),
    );
}
console.log(JSON.stringify(told));
process.exit();
