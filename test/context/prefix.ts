// Replays tau-bench's conversations with cards, artifacts, memory and skills mixed in, and sees whether each request
// extends the one before, byte for byte. The test and the benchmark share it.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { listen } from '../support/ports.ts';

const WRITES = /^(book|cancel|update|modify|exchange|return|send|transfer|suspend|resume|enable|disable|refuel)/;
const THINK = { name: 'think', description: 'Think.', parameters: { type: 'object' } };
const AGENTS = {
  plain: {},
  remembers: { memory: true },
  skilled: { skills: ['*'] },
  both: { memory: true, skills: ['*'] },
};
const CARDS = ['4111 1111 1111 1111', '5555 5555 5555 4444'];
const LONG = Array.from({ length: 2000 }, (_, at) => `Row ${at} is in order.`).join('\n');
const LOAD_SKILL = { function: { name: 'load_skill', arguments: '{"name":"refunds"}' } };
/** What shows in a request that a feature has been used. */
const MARKS = { cards: /\[card/i, artifacts: /art_\w/, memories: /<memor/, skills: /within 30 days of delivery/ };

function turnsOf({ messages }) {
  const starts = messages.flatMap(({ role }, at) => (role === 'user' ? [at] : []));
  const turns = starts.map((start, at) => messages.slice(start, starts[at + 1]));
  return turns.filter((turn) => turn[0].content && turn.at(-1).role === 'assistant');
}

function writeSkill(folder: string) {
  mkdirSync(join(folder, 'refunds'), { recursive: true });
  const head = '---\nname: refunds\ndescription: Decides on refunds.\n---';
  writeFileSync(join(folder, 'refunds/SKILL.md'), `${head}\nRefund within 30 days of delivery.\n`);
  return folder;
}

/** A scripted model that gives `script.answers` in turn, and keeps each step's request in `script.requests`. */
async function serve(script) {
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    const isStep = raw.includes('"tools":[');
    if (isStep) script.requests.push(raw);
    const { content, tool_calls: calls } = (isStep && script.answers.shift()) || { content: 'That is all.' };
    const delta = { content, tool_calls: calls?.map((call, index) => ({ id: 'x', ...call, index })) };
    const chunk = { choices: [{ index: 0, delta, finish_reason: calls ? 'tool_calls' : 'stop' }] };
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(chunk)}\n\n`);
  });
  return { server, baseUrl: `http://127.0.0.1:${await listen(server)}/v1` };
}

const digestIn = (raw: string) => /<earlier_conversation>.*<\/earlier_conversation>/.exec(raw)?.[0];

function tally(found, id: string, requests: string[]) {
  for (const [name, mark] of Object.entries(MARKS)) if (requests.some((raw) => mark.test(raw))) found.used[name]++;
  for (const [at, raw] of requests.slice(1).entries()) {
    const before = requests[at].slice(0, -']}'.length);
    if (raw.startsWith(before)) found.extending++;
    else if (digestIn(raw) !== digestIn(before)) found.compacted++;
    else {
      const from = before.split('').findIndex((character, place) => character !== raw[place]);
      found.broken.push({ id, was: before.slice(from, from + 100), is: raw.slice(from, from + 100) });
    }
  }
}

/**
 * `open` makes a harness from a config. Two of them share a store, and take the turns by turns.
 * `tau` is the data set's folder, and `scratch` an empty one.
 */
export async function replayMixed(open, conversations, { tau, scratch }) {
  const found = { extending: 0, compacted: 0, broken: [], used: { cards: 0, artifacts: 0, memories: 0, skills: 0 } };
  const script = { answers: [], results: [], requests: [] };
  const { server, baseUrl } = await serve(script);
  const read = (path) => readFileSync(join(tau, path), 'utf8');
  for (const [domain, ofDomain] of Map.groupBy(conversations, (each) => each.domain)) {
    const specs = [...JSON.parse(read(`tools/${domain}.json`)).map((each) => each.function), THINK];
    const agent = { model: 'main', instructions: read(`policies/${domain}.md`), tools: ['*'] };
    const config = {
      models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl, contextWindow: 14_000 } },
      skills: writeSkill(scratch),
      limits: { steps: Infinity, repeats: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
      tools: specs.map(({ name, description, parameters }) => ({
        name,
        description,
        inputSchema: parameters,
        effect: WRITES.test(name) ? 'write' : 'read',
        execute: () => script.results.shift() ?? 'Done.',
      })),
      agents: Object.fromEntries(Object.entries(AGENTS).map(([name, more]) => [name, { ...agent, ...more }])),
    };
    const workers = [await open(config), await open(config)];
    for (const [number, conversation] of ofDomain.entries()) {
      const name = Object.keys(AGENTS)[number % 4];
      const task = { agent: name, session: conversation.id, user: { id: `${domain}-${number % 3}` } };
      script.requests = [];
      let results = 0;
      for (const [at, turn] of turnsOf(conversation).entries()) {
        script.answers = turn.filter(({ role }) => role === 'assistant');
        if (at === 2 && AGENTS[name].skills) script.answers.unshift({ tool_calls: [LOAD_SKILL] });
        const addToResult = () => ({ 1: `\nPaid with ${CARDS[0]}.`, 2: `\n${LONG}` })[results++] ?? '';
        script.results = turn.filter(({ role }) => role === 'tool').map(({ content }) => content + addToResult());
        const input = turn[0].content + (at === number % 5 ? ` My card is ${CARDS[number % 2]}.` : '');
        await workers[at % 2].execute({ ...task, input });
      }
      tally(found, conversation.id, script.requests);
    }
    await Promise.all(workers.map((worker) => worker.close()));
  }
  server.close().closeAllConnections();
  return found;
}
