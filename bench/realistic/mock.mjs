// A scripted model on loopback, in a process of its own. Each answer depends on the request alone: for every
// reservation that the last request names, it looks it up and, if asked to, cancels it. Then it says so.
import { createServer } from 'node:http';
import { anthropicMessages, openAiResponses } from './protocols.mjs';

const WORDS = 'I have gone through each of the reservations that you named, and all is as you asked.'.split(/(?<= )/);

/** The next call, or nothing when all are made. It reads the raw text, which serves every protocol. */
function nextCall(body) {
  const request = body.slice(body.lastIndexOf('Please check'));
  const [, cancels, ids] = /^Please check( and cancel)? ([A-Z\d ]+)\./.exec(request) ?? [];
  const names = cancels ? ['get_reservation_details', 'cancel_reservation'] : ['get_reservation_details'];
  const calls = (ids?.split(' ') ?? []).flatMap((id) =>
    names.map((name, index) => ({ id: `call_${id}_${index}`, name, args: { reservation_id: id } })),
  );
  // Each result has this field once.
  return calls[request.split('booked_on').length - 1];
}

function* chatCompletions(call, usage) {
  const chunk = (delta, finish_reason = null) => ({ id: 'chat', choices: [{ index: 0, delta, finish_reason }] });
  const made = call && { name: call.name, arguments: JSON.stringify(call.args) };
  if (call) yield chunk({ tool_calls: [{ index: 0, id: call.id, type: 'function', function: made }] });
  else for (const content of WORDS) yield chunk({ content });
  const counts = { prompt_tokens: usage.input, completion_tokens: usage.output };
  yield { ...chunk({}, call ? 'tool_calls' : 'stop'), usage: counts };
  yield '[DONE]';
}

/** By path, what gives the events of a streamed answer. */
const PROTOCOLS = {
  '/v1/chat/completions': chatCompletions,
  '/v1/messages': anthropicMessages,
  '/v1/responses': openAiResponses,
};

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const body = Buffer.concat(await Array.fromAsync(request)).toString('latin1');
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of PROTOCOLS[request.url](nextCall(body), { input: body.length >> 2, output: 20 }, WORDS, body)) {
    const name = event.type ? `event: ${event.type}\n` : '';
    response.write(`${name}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  }
  response.end();
});
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}/v1`));
process.on('disconnect', () => process.exit());
