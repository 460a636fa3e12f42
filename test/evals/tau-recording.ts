// Records the tau conversations against a model server on loopback. The test and the benchmark share it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createHarness, defineTool, ToolError } from 'longrein';
import { streamOf } from '../support/chat-server.ts';
import { dataPath, readJsonLines } from '../support/needs.ts';

const LIFTED = Object.fromEntries(
  ['steps', 'time', 'toolCalls', 'toolCallsPerMinute', 'repeats'].map((name) => [name, Infinity]),
);
const THINK = { name: 'think', description: 'Think.', parameters: { type: 'object' } };
const READS = /^(get|find|list|search|calculate|think)/;

export const DOMAINS = ['airline', 'retail', 'telecom'];

const read = (path) => readFileSync(dataPath(`tau/${path}`), 'utf8');

export async function openTau(domain, store) {
  const conversations = readJsonLines('tau/conversations.jsonl.gz').filter((each) => each.domain === domain);
  const byId = new Map(conversations.map((each) => [each.id, { ...each, instructions: read(each.policy) }]));
  let current;
  const server = createServer((request, response) => {
    void json(request).then(({ messages }) => {
      const reply = current.messages[messages.length - 1] ?? { content: 'End of the recording.' };
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(streamOf(reply));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const specs = [...JSON.parse(read(`tools/${domain}.json`)).map((tool) => tool.function), THINK];
  const tools = specs.map(({ name, description, parameters }) =>
    defineTool({
      name,
      description,
      inputSchema: parameters,
      effect: READS.test(name) ? 'read' : 'write',
      execute(_, { callId }) {
        const { content } = current.messages.filter(({ role }) => role === 'tool')[
          Number(callId.slice('call_'.length)) - 1
        ];
        if (content.startsWith('Error')) throw new ToolError(content);
        return content;
      },
    }),
  );
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const harness = await createHarness({
    store,
    log() {},
    limits: LIFTED,
    provenance: { fromNowhere: false },
    models: { main: { provider: 'openai-compatible', baseUrl, model: 'mock', contextWindow: 1_000_000 } },
    tools,
    agents: { main: { model: 'main', instructions: ({ user }) => byId.get(user.id).instructions, tools: ['*'] } },
  });

  async function record(some) {
    const runs = [];
    for (current of some) {
      const { id, messages } = current;
      const place = { session: id, user: { id } };
      if (messages[0].role === 'assistant') await harness.sessions.import({ ...place, messages: [messages[0]] });
      for (const { content } of messages.filter(({ role }) => role === 'user'))
        runs.push(await harness.execute({ ...place, input: content }));
    }
    return runs;
  }
  function disconnect() {
    server.close();
    server.closeAllConnections();
  }
  return { harness, conversations, record, disconnect };
}
