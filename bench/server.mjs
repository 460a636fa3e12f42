// What serving costs. The server is a process of its own, on SQLite, and every request carries a token.
// Usage: node bench/server.mjs throughput [STEPS] | streams [RUNS] | memory [RUNS]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { createHarness } from 'longrein';
import { Pool } from 'undici';

const [mode = 'throughput', amount] = process.argv.slice(2);
const KIT = join(import.meta.dirname, '../../shared/peers');
const [AT_ONCE, USERS, ROUNDS, ROUND_MS] = [64, 1000, 5, 1800];
const userOf = (index) => ({ id: `user-${index % USERS}` });
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];
const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

/** Keeps `AT_ONCE` runs going while `goesOn`, and gives the runs per second. */
async function load(goesOn, run) {
  const start = performance.now();
  let started = 0;
  async function runner() {
    while (goesOn(started, performance.now() - start)) await run(started++);
  }
  await Promise.all(Array.from({ length: AT_ONCE }, runner));
  return (started * 1000) / (performance.now() - start);
}

async function round(steps, execute) {
  const { prompt } = await import(join(KIT, 'workload.mjs'));
  const run = (index) => execute(index, prompt(`r${crypto.randomUUID().slice(0, 8)}`, steps));
  return load((_, elapsedMs) => elapsedMs < ROUND_MS, run);
}

async function serve({ store, baseUrl, isLibrary }) {
  // As `longrein serve` does.
  if (!isLibrary) setFlagsFromString('--heap-growing-percent=30');
  const { record } = await import(join(KIT, 'workload.mjs'));
  async function generate(_, { onDelta }) {
    onDelta({ type: 'text.delta', text: 'Hello.' });
    return { text: 'Hello.', calls: [], usage: { inputTokens: 1, outputTokens: 1, cachedTokens: 0 } };
  }
  const inputSchema = { type: 'object', properties: { key: { type: 'string' } }, required: ['key'] };
  const harness = await createHarness({
    store,
    server: { rateLimit: '1000000/s' },
    models: { main: baseUrl ? { provider: 'openai-compatible', model: 'mock', baseUrl } : { generate } },
    tools: [
      {
        name: 'lookup',
        description: 'Look up a record.',
        inputSchema,
        effect: 'write',
        execute: ({ key }) => record(key),
      },
    ],
    agents: { main: { model: 'main', instructions: 'Look up records.', tools: ['lookup'] } },
  });
  async function execute(index, input) {
    const { status } = await harness.execute({ input, user: userOf(index) });
    if (status !== 'completed') throw new Error(`A run is ${status}.`);
  }
  const measures = {
    library: (steps) => round(steps, execute),
    memory() {
      globalThis.gc();
      return { ...process.memoryUsage(), peak: process.resourceUsage().maxRSS * 1024 };
    },
  };
  process.on('message', ([name, given]) => void Promise.resolve(measures[name](given)).then((it) => process.send(it)));
  process.on('disconnect', () => process.exit());
  const tokens = await Promise.all(Array.from({ length: USERS }, (_, index) => harness.token(userOf(index))));
  process.send({ tokens, url: (await harness.serve({ port: 0 })).url });
}

const reply = async (child) => (await once(child, 'message'))[0];

async function startServer(baseUrl, isLibrary) {
  const folder = mkdtempSync(join(tmpdir(), 'bench-server-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const config = JSON.stringify({ store: join(folder, 'store.db'), baseUrl, isLibrary });
  const child = fork(import.meta.filename, ['serve', config], { execArgv: ['--expose-gc'] });
  const { url, tokens } = await reply(child);
  const pool = new Pool(url);
  async function post(index, input, accept = 'application/json') {
    const headers = { authorization: `Bearer ${tokens[index % USERS]}`, accept };
    const { body } = await pool.request({ method: 'POST', path: '/v1/runs', headers, body: JSON.stringify({ input }) });
    const text = await body.text();
    if (!text.includes('"status":"completed"')) throw new Error(text.slice(-500));
  }
  return { post, ask: (...question) => (child.send(question), reply(child)) };
}

async function throughput(steps = 10) {
  const baseUrl = await reply(fork(join(KIT, 'mock.mjs')));
  const [{ post }, { ask }] = [await startServer(baseUrl), await startServer(baseUrl, true)];
  const rates = { library: [], JSON: [], events: [] };
  for (let count = 0; count <= ROUNDS; count++) {
    rates.library.push(await ask('library', steps));
    rates.JSON.push(await round(steps, post));
    rates.events.push(await round(steps, (index, input) => post(index, input, 'text/event-stream')));
  }
  for (const [name, list] of Object.entries(rates)) {
    const share = median(list.slice(1).map((rate, at) => rate / rates.library[at + 1]));
    console.log(`${name}: ${median(list.slice(1)).toFixed(0)} runs/s of ${steps} steps, ${(100 * share).toFixed(0)}%`);
  }
  console.log("Goal: at least 60% of the library's.");
}

async function streams(runs = 5000) {
  const frame = (delta, reason = null) =>
    `data: ${JSON.stringify({ choices: [{ delta, finish_reason: reason }] })}\n\n`;
  const held = [];
  const model = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(frame({ content: 'Well, ' }));
    held.push(response);
  });
  await once(model.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  const { post, ask } = await startServer(`http://127.0.0.1:${model.address().port}/v1`);
  const answers = [];
  while (held.length < runs) {
    while (answers.length < Math.min(runs, held.length + 500))
      answers.push(post(answers.length, 'Hi', 'text/event-stream'));
    await sleep(20);
  }
  for (let second = 0; second < 10; second++) {
    for (const response of held) response.write(frame({ content: 'a few more words, ' }));
    await sleep(1000);
  }
  for (const response of held) response.end(`${frame({}, 'stop')}data: [DONE]\n\n`);
  await Promise.all(answers);
  console.log(
    `${runs} runs streamed at once. Peak resident memory: ${megabytes((await ask('memory')).peak)} (goal: under 1 GB).`,
  );
}

async function memory(runs = 100_000) {
  const { post, ask } = await startServer();
  const run = (index) => post(index, 'Hi', index % 2 ? 'text/event-stream' : undefined);
  for (let part = 1; part <= 5; part++) {
    await load((started) => started < runs / 5, run);
    const { heapUsed, external, rss } = await ask('memory');
    console.log(
      `After ${(part * runs) / 5} runs: ${megabytes(heapUsed + external)} in use, ${megabytes(rss)} resident.`,
    );
  }
}

if (mode === 'serve') await serve(JSON.parse(amount));
else {
  await { throughput, streams, memory }[mode](amount && Number(amount));
  process.exit();
}
