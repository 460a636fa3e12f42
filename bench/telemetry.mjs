// The CPU that telemetry adds to a step: off, metrics only, and with all three signals sent over OTLP.
// A step is a streamed answer from a mock server and a write tool, on a SQLite file. Each mode has its own process.
// Usage, after `npm run build`: node bench/telemetry.mjs
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const [STEPS, RUNS, WARM_UPS, ROUNDS] = [20, 25, 5, 11];
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

async function runRounds({ baseUrl, store, telemetry }) {
  const { createHarness, defineTool } = await import('longrein');
  const inputSchema = { type: 'object', properties: { key: { type: 'number' } } };
  const harness = await createHarness({
    store,
    telemetry,
    limits: { steps: Infinity },
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl } },
    tools: [
      defineTool({ name: 'lookup', description: 'Look up.', inputSchema, effect: 'write', execute: (args) => args }),
    ],
    agents: { main: { model: 'main', instructions: 'Look up records.', tools: ['lookup'] } },
  });
  async function round() {
    const before = process.cpuUsage();
    for (let index = 0; index < RUNS; index++) {
      const run = await harness.execute({ input: 'Go' });
      if (run.steps !== STEPS) throw new Error(JSON.stringify(run));
    }
    await harness.telemetry.flush();
    const { user, system } = process.cpuUsage(before);
    process.send((user + system) / RUNS / STEPS);
  }
  process.on('message', () => void round()).on('disconnect', () => void harness.close());
  process.send('ready');
}

function answer(body) {
  const step = body.split('"role":"tool"').length;
  const call = { index: 0, id: 'x', type: 'function', function: { name: 'lookup', arguments: `{"key":${step}}` } };
  const [delta, finish] = step < STEPS ? [{ tool_calls: [call] }, 'tool_calls'] : [{ content: 'Done.' }, 'stop'];
  const chunk = {
    choices: [{ index: 0, delta, finish_reason: finish }],
    usage: { prompt_tokens: 99, completion_tokens: 9 },
  };
  return `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`;
}

async function compare() {
  let batches = 0;
  async function serve(request, response) {
    const body = await text(request);
    if (request.url.endsWith('/chat/completions'))
      response.setHeader('content-type', 'text/event-stream').write(answer(body));
    if (request.url === '/v1/traces') batches++;
    response.end();
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const folder = mkdtempSync(join(tmpdir(), 'longrein-bench-'));

  const modes = [];
  for (const name of ['off', 'metrics', 'otlp']) {
    const settings = { baseUrl: `${url}/v1`, store: join(folder, `${name}.db`), telemetry: name !== 'off' };
    const env = name === 'otlp' ? { OTEL_EXPORTER_OTLP_ENDPOINT: url } : {};
    const child = fork(import.meta.filename, [JSON.stringify(settings)], { env });
    child.on('exit', (code) => code === 0 || process.exit(1));
    await once(child, 'message');
    modes.push({ name, child, costs: [] });
  }
  for (let round = -WARM_UPS; round < ROUNDS; round++) {
    for (const { child, costs } of modes) {
      child.send('go');
      const [cost] = await once(child, 'message');
      if (round >= 0) costs.push(cost);
    }
  }
  for (const { name, child, costs } of modes) {
    const share = median(costs.map((cost, round) => cost / modes[0].costs[round])) - 1;
    console.log(
      `${name.padEnd(8)} ${median(costs).toFixed(0)} µs of CPU a step, ${(share * 100).toFixed(1)}% more than off`,
    );
    child.disconnect();
    await once(child, 'exit');
  }
  console.log(`${batches} batches of spans were received.`);
  server.close();
  rmSync(folder, { recursive: true });
}

await (process.send ? runRounds(JSON.parse(process.argv[2])) : compare());
