// 1,000 runs over HTTP, with the first model in trouble for the middle third. The three cases run side by side.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { createHarness } from 'longrein';

const RUNS = 1000;
const GAP_MS = 25;

function answer(response, content) {
  const chunk = { choices: [{ delta: { content }, finish_reason: 'stop' }] };
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(chunk)}\n\n`);
}

const TROUBLES = {
  failing: (response) => response.writeHead(503).end('{"error":"down"}'),
  slow: (response) => setTimeout(4000).then(() => answer(response, 'first')),
  full: (response) => response.writeHead(429, { 'retry-after': '2' }).end('{"error":"slow down"}'),
};

async function load(trouble) {
  let isTroubled = false;
  const server = createServer((request, response) => {
    const name = request.resume().url.split('/')[1];
    if (name === 'first' && isTroubled) void TROUBLES[trouble](response);
    else void setTimeout(30).then(() => answer(response, name));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const model = (name) => ({
    provider: 'openai-compatible',
    model: name,
    baseUrl: `http://127.0.0.1:${server.address().port}/${name}`,
    concurrency: 8,
  });
  const harness = await createHarness({
    store: ':memory:',
    models: { first: model('first'), second: model('second') },
    agents: { main: { model: ['first', 'second'], instructions: 'Help.' } },
  });
  const running = [];
  for (let index = 0; index < RUNS; index++) {
    isTroubled = index >= RUNS / 3 && index < (2 * RUNS) / 3;
    running.push(harness.execute({ input: 'Hi', user: { id: `u${index % 20}` } }));
    await setTimeout(GAP_MS);
  }
  const runs = await Promise.all(running);
  await harness.close();
  server.close();
  const onFirst = (from, to) =>
    `${Math.round((100 * runs.slice(from, to).filter(({ text }) => text === 'first').length) / (to - from))}%`;
  const completed = runs.filter(({ status }) => status === 'completed').length;
  return { trouble, completed, before: onFirst(0, 333), during: onFirst(334, 666), lastTwenty: onFirst(980, 1000) };
}

console.log('Runs completed, and the share that the first model answered:');
console.table(await Promise.all(Object.keys(TROUBLES).map(load)));
