// The realistic agent: tau-bench's airline prompt and its 14 tools, with results of 4 kB that do not repeat.
import { readFileSync } from 'node:fs';
import { createHarness, defineTool } from 'longrein';
import { KEY } from '../fleet-parts.mjs';

const IS_WRITE = /^(book|cancel|update|send)_/;
const RESULT_BYTES = 4000;
const AIRPORTS = 'ATL BOS CLT DEN DFW DTW EWR IAH JFK LAS LAX LGA MCO MIA MSP ORD PHL PHX SEA SFO'.split(' ');
const NAMES = 'Chen Davis Garcia Ito Khan Kim Li Lopez Moore Muller Nguyen Patel Rossi Silva'.split(' ');

const read = (path) => readFileSync(new URL(`../../../shared/data/tau/${path}`, import.meta.url), 'utf8');
export const instructions = read('policies/airline.md');
export const specs = JSON.parse(read('tools/airline.json')).map((tool) => tool.function);

const below = (most) => Math.floor(Math.random() * most);
const pick = (list) => list[below(list.length)];
const newId = () => `R${(36 ** 6 + below(35 * 36 ** 6)).toString(36).toUpperCase()}${below(10)}`;

/** A reservation in the shape of tau-bench's, as JSON. */
export function resultFor({ reservation_id = newId() }) {
  const name = pick(NAMES);
  const head = JSON.stringify({
    reservation_id,
    booked_on: `2024-04-${10 + below(20)}`,
    user_id: `${name.toLowerCase()}_${below(9999)}`,
    email: `${name.toLowerCase()}${below(9999)}@example.com`,
    payment_id: `credit_card_${1e6 + below(9e6)}`,
  });
  let text = `${head.slice(0, -1)},"flights":[`;
  while (text.length < RESULT_BYTES) {
    text +=
      `{"flight_number":"HAT${100 + below(200)}","origin":"${pick(AIRPORTS)}","destination":"${pick(AIRPORTS)}",` +
      `"date":"2024-05-${10 + below(20)}","passenger":"${pick(NAMES)}","price":${50 + below(1900)}},`;
  }
  return `${text.slice(0, -1)}]}`;
}

/** An input that the scripted model answers with `steps` calls: one read, or reads and writes in turn. */
export function inputFor(steps) {
  const ids = Array.from({ length: Math.ceil(steps / 2) }, newId).join(' ');
  return `Please check${steps > 1 ? ' and cancel' : ''} ${ids}.`;
}

/** Memory, guardrails and two budgets, as the settings of `openAgent`. */
export const FEATURES = {
  config: {
    budgets: [
      { per: 'tenant', cost: 1e6, every: 'month' },
      { per: 'user', cost: 1e5, every: 'day' },
    ],
  },
  agent: {
    memory: true,
    guardrails: {
      input: [{ maxLength: 4000 }],
      calls: [{ tools: ['cancel_reservation'], field: 'reservation_id', pattern: '^[A-Z0-9]+$' }],
      output: [{ forbid: ['guarantee'] }],
    },
  },
};

/** `model`, `agent` and `config` are laid over the defaults. `execute` stands in for every tool. */
export function openAgent({ store, baseUrl }, { model, agent, config, execute = resultFor } = {}) {
  const price = { input: 1, output: 4 };
  return createHarness({
    store,
    key: KEY,
    log: ({ level, message }) => level === 'error' && console.error(message),
    limits: { steps: 200, toolCalls: 200, toolCallsPerMinute: Infinity },
    // The window is wide enough that no history here is compacted.
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl, price, contextWindow: 1e6, ...model } },
    tools: specs.map(({ name, description, parameters }) =>
      defineTool({
        name,
        description,
        inputSchema: parameters,
        effect: IS_WRITE.test(name) ? 'write' : 'read',
        execute,
      }),
    ),
    agents: { main: { model: 'main', instructions, tools: specs.map(({ name }) => name), ...agent } },
    ...config,
  });
}

export const userOf = (index) => ({ id: `user-${index}`, tenant: 'airline' });

/** Runs one turn, and throws unless it completes. */
export async function turn(harness, steps, task) {
  const run = await harness.execute({ input: inputFor(steps), user: userOf(0), ...task });
  if (run.status !== 'completed') throw new Error(`A run is ${run.status}: ${run.error?.message}`);
  return run;
}
