// Code mode against the AI SDK's ordinary loop with parallel calls, and what a program costs by itself.
// Both models are scripted: one writes a right program at once, and the other makes every call that it can in each answer.
// Usage, after `npm run build`: node bench/code-mode.mjs [tasks | overhead | tau FOLDER]
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { generateText, jsonSchema, stepCountIs } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { countTokens } from 'gpt-tokenizer';
import { createHarness } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import { newShop, TASKS } from './code-mode/tasks.mjs';

const [MODEL_MS, INSTRUCTIONS] = [800, 'You help the staff of a shop.'];
const KEY = Buffer.alloc(32, 'bench').toString('base64');
const AsyncFunction = (async () => {}).constructor;
const folder = mkdtempSync(join(tmpdir(), 'code-mode-'));
let stores = 0;

/** The quickest says more than the median when the machine is busy. */
const summary = (list, per = 1) => {
  const sorted = list.map((ms) => ms / per).toSorted((a, b) => a - b);
  return `${sorted[list.length >> 1].toFixed(2)} ms (quickest ${sorted[0].toFixed(2)})`;
};
const sum = (list) => list.reduce((so, each) => so + each, 0);
/** Both sides are counted alike: the texts of a request, with no provider's framing. */
const tokensOf = (specs, texts) => countTokens([INSTRUCTIONS, JSON.stringify(specs), ...texts].join('\n'));

function openAgent(reply, tools, more = {}) {
  const main = { model: 'model', instructions: INSTRUCTIONS, tools: ['*'], code: true, ...more.agent };
  const { workflows, store = join(folder, `${++stores}.db`) } = more;
  return createHarness({
    store,
    key: KEY,
    models: { model: scriptedModel(reply) },
    tools,
    agents: { main },
    workflows,
  });
}

const writing = (code, { messages }) =>
  messages.at(-1).role === 'tool' ? messages.at(-1).content : { calls: [{ name: 'run_program', args: { code } }] };

async function withProgram({ input, code, records }) {
  const tokens = [];
  const harness = await openAgent(async (request) => {
    const texts = request.messages.flatMap(({ content, calls = [] }) => [
      content,
      ...calls.map((it) => it.name + it.arguments),
    ]);
    tokens.push(tokensOf(request.tools, texts));
    await sleep(MODEL_MS);
    return writing(code, request);
  }, newShop(records));
  const start = performance.now();
  const { text } = await harness.execute({ input });
  const ms = performance.now() - start;
  await harness.close();
  return { ms, tokens, text };
}

/** The same program decides the calls, so each answer holds all that can be known by then. */
async function withLoop({ input, code, records }) {
  const shop = newShop(records);
  const specs = shop.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  const [tokens, texts, asked] = [[], [input], []];
  const asking = (name) => (args) =>
    new Promise((resolve) => asked.push({ name, args: JSON.stringify(args), resolve }));
  let [text, open] = [undefined, []];
  void new AsyncFunction('tools', code)(Object.fromEntries(shop.map(({ name }) => [name, asking(name)]))).then(
    (value) => (text = JSON.stringify(value)),
  );
  const usage = { inputTokens: {}, outputTokens: {} };
  async function doGenerate({ prompt }) {
    for (const [at, { output }] of (open.length > 0 ? prompt.at(-1).content : []).entries()) {
      texts.push(open[at].name + open[at].args, JSON.stringify(output.value));
      open[at].resolve(output.value);
    }
    tokens.push(tokensOf(specs, texts));
    await sleep(MODEL_MS);
    open = asked.splice(0);
    const calls = open.map(({ name, args }, at) => ({
      type: 'tool-call',
      toolCallId: `${tokens.length}-${at}`,
      toolName: name,
      input: args,
    }));
    const content = calls.length > 0 ? calls : [{ type: 'text', text }];
    return { content, finishReason: { unified: calls.length > 0 ? 'tool-calls' : 'stop' }, usage, warnings: [] };
  }
  const tools = Object.fromEntries(
    shop.map(({ name, description, inputSchema, execute }) => [
      name,
      { description, inputSchema: jsonSchema(inputSchema), execute },
    ]),
  );
  const start = performance.now();
  await generateText({
    model: new MockLanguageModelV4({ doGenerate }),
    tools,
    prompt: input,
    stopWhen: stepCountIs(50),
  });
  return { ms: performance.now() - start, tokens, text };
}

async function compareTasks() {
  console.log('| Task | Records | Model calls | Input tokens | Seconds |\n| --- | ---: | ---: | ---: | ---: |');
  const row = (name, records, pairs) => {
    const both = (pick) => [0, 1].map((side) => sum(pairs.map((pair) => pick(pair[side]))));
    const [calls, tokens, ms] = [both((it) => it.tokens.length), both((it) => sum(it.tokens)), both((it) => it.ms)];
    const seconds = ms.map((each) => (each / 1000).toFixed(1));
    const share = ([ours, theirs]) => `(${Math.round((100 * ours) / theirs)}%)`;
    console.log(
      `| ${name} | ${records} | ${calls.join(' / ')} | ${tokens.join(' / ')} ${share(tokens)} | ${seconds.join(' / ')} ${share(ms)} |`,
    );
  };
  const fanOuts = [];
  for (const task of TASKS) {
    const pair = [await withProgram(task), await withLoop(task)];
    if (pair[0].text !== pair[1].text) throw new Error(`"${task.input}" gave ${pair[0].text} and ${pair[1].text}.`);
    row(task.input, task.records, [pair]);
    if (task.records > 1) fanOuts.push(pair);
  }
  row(`All ${fanOuts.length} that fan out`, '', fanOuts);
}

async function measureOverhead() {
  const STEPS = 20;
  const tools = ['read', 'write'].map((effect) => ({
    name: effect,
    description: effect,
    effect,
    inputSchema: { type: 'object' },
    execute: ({ n }) => n,
  }));
  const loop = {
    name: 'loop',
    async run(flow, name) {
      for (let n = 0; n < STEPS; n++) await flow.tool(`step-${n}`, name, { n });
    },
  };
  const reply = ({ messages: [{ content }, answered] }) => (answered ? 'Done.' : { calls: [JSON.parse(content)] });
  const limits = { toolCalls: Infinity, toolCallsPerMinute: Infinity };
  const harness = await openAgent(reply, tools, { workflows: [loop], agent: { limits }, store: process.env.STORE });
  const calling = (name, args) => ({ agent: 'main', input: JSON.stringify({ name, args }) });
  /** The tasks take turns. Gives each one's times. */
  async function time(rounds, tasks) {
    const times = tasks.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [at, task] of tasks.entries()) {
        // As long as a quick model takes, in which the next engine is made ready.
        await sleep(20);
        const start = performance.now();
        const { status, error } = await harness.execute(task);
        if (status !== 'completed') throw new Error(error.message);
        times[at].push(performance.now() - start);
      }
    }
    return times;
  }
  const [empty, plain] = await time(50, [calling('run_program', { code: 'return 1' }), calling('read', { n: 1 })]);
  console.log(`A run with an empty program takes ${summary(empty)}, and one with a plain call ${summary(plain)}.`);
  for (const { name } of tools) {
    const code = `for (let n = 0; n < ${STEPS}; n++) await tools.${name}({ n })`;
    const both = await time(20, [calling('run_program', { code }), { workflow: 'loop', input: name }]);
    const [inner, step] = both.map((times) => summary(times, STEPS));
    console.log(`A ${name} takes ${inner} in a program, and ${step} as a workflow's step.`);
  }
  await harness.close();
}

/** At best, one program takes the place of each unbroken series of answers with calls. */
function boundTau(data) {
  const lines = gunzipSync(readFileSync(join(data, 'conversations.jsonl.gz')))
    .toString()
    .trim()
    .split('\n');
  let [answers, saved] = [0, 0];
  for (const { messages } of lines.map((line) => JSON.parse(line))) {
    for (const [at, { role, tool_calls: calls }] of messages.entries()) {
      if (role !== 'assistant') continue;
      answers++;
      if (calls?.length && messages[at - 1]?.role === 'tool') saved++;
    }
  }
  const share = ((100 * saved) / answers).toFixed(1);
  console.log(`In ${lines.length} conversations, programs could save ${saved} of ${answers} model calls (${share}%).`);
}

const [part, data] = process.argv.slice(2);
try {
  if (part === 'tau') boundTau(data);
  if (!part || part === 'overhead') await measureOverhead();
  if (!part || part === 'tasks') await compareTasks();
} finally {
  rmSync(folder, { recursive: true });
}
