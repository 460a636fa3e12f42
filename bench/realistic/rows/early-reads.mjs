// Three reads that a scripted model streams at 0, 300 and 600 ms of a 900 ms answer, and when each of them starts.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { openAgent, resultFor, turn } from '../agent.mjs';
import { median } from '../measure.mjs';

const [IDS, GAP_MS, ROUNDS] = [['RAAAAAA1', 'RBBBBBB2', 'RCCCCCC3'], 300, 7];

export async function measure({ store }) {
  let beganAtMs;
  const server = createServer(async (request, response) => {
    const isAnswered = (await text(request)).includes('"role":"tool"');
    const send = (delta, finish_reason) =>
      response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    beganAtMs = performance.now();
    for (const [index, reservation_id] of isAnswered ? [] : IDS.entries()) {
      const made = { name: 'get_reservation_details', arguments: JSON.stringify({ reservation_id }) };
      send({ tool_calls: [{ index, id: reservation_id, function: made }] });
      await sleep(beganAtMs + (index + 1) * GAP_MS - performance.now());
    }
    send({ content: isAnswered ? 'Done.' : '' }, 'stop');
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const starts = new Map(IDS.map((id) => [id, []]));
  const execute = (args) => (starts.get(args.reservation_id).push(performance.now() - beganAtMs), resultFor(args));
  const harness = await openAgent({ store, baseUrl: `http://127.0.0.1:${server.address().port}/v1` }, { execute });
  for (let round = 0; round < ROUNDS; round++) await turn(harness, 1);
  await harness.close();
  server.close();
  const startsMs = IDS.map((id) => median(starts.get(id)));
  const longestWaitMs = Math.max(...startsMs.map((ms, index) => ms - index * GAP_MS));
  return [
    {
      path: "A streamed read's longest wait, against the whole answer",
      figure: longestWaitMs / (IDS.length * GAP_MS),
      goal: 'near 0',
      from: `Starts at ${startsMs.map((ms) => ms.toFixed(0)).join(', ')} ms`,
    },
  ];
}
