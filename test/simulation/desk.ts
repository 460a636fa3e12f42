// A claims desk whose model does what each message asks, and says which messages it has read.
import * as z from 'zod';
import { findPairingFault } from '../../src/base/messages/message.ts';
import { defineTool, defineWorkflow, ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import type { SimulatedNode } from './node.ts';
import { TIMEOUT_MS, type World } from './world.ts';

export const DESK_TOOLS = {
  pay: { effect: 'write', approval: true },
  payOnce: { effect: 'write', approval: true, once: ['op'] },
  payLarge: { effect: 'write', approval: { count: 2 } },
  payLater: { effect: 'write', approval: { background: true } },
  file: { effect: 'write' },
  look: { effect: 'read' },
};

/** What a customer writes. A guardrail has a person review a `risky` message, or the answer to it. */
export type Letter = {
  id: string;
  wishes: { name: string; args: { op?: string; reason?: string } }[];
  withdraws?: boolean;
  risky?: 'input' | 'answer';
};

/** What the desk's model, tools and hook have seen, in any process. */
export class DeskLog {
  /** By id, in the order of their first delivery. */
  readonly replies = new Map<string, { session: string; from: string; text: string }>();
  /** Ops that a customer was told would not run. */
  readonly withdrawn = new Set<string>();
}

const lettersIn = (messages): Letter[] =>
  messages.flatMap(({ role, note, content }) => (role === 'user' && !note ? [JSON.parse(content)] : []));

function callsIn(messages) {
  const results = new Map(messages.map(({ callId, content }) => [callId, content]));
  return messages
    .flatMap((message) => message.calls ?? [])
    .map(({ id, name, arguments: text }) => ({ id, name, args: JSON.parse(text), result: results.get(id) }));
}

function reply(world: World, { messages, tools }) {
  world.check(!findPairingFault(messages), `a request is not well paired: ${findPairingFault(messages)}`);
  const [letters, calls] = [lettersIn(messages), callsIn(messages)];
  const ids = letters.map(({ id }) => id);
  if (calls.some(({ result }) => result.startsWith('Withdrawn.'))) world.saw("the model's withdrawal");
  const wasDropped = ({ result }) => /^Not run: (more was said|a person took|the conversation went on)/.test(result);
  if (calls.some(wasDropped)) world.saw('a write that was overtaken');
  const isOpen = ({ name, args }) =>
    calls.every((call) => call.name !== name || JSON.stringify(call.args) !== JSON.stringify(args) || wasDropped(call));

  const lastAnswer = messages.findLastIndex(({ role, calls: made, by }) => role === 'assistant' && !made && !by);
  const unanswered = lettersIn(messages.slice(lastAnswer + 1));
  const wishes = unanswered.flatMap((letter) => letter.wishes);
  if (unanswered.some(({ withdraws }) => withdraws) && tools.some(({ name }) => name === 'withdraw_request'))
    for (const { id } of calls.filter(({ result }) => result.startsWith('Pending')).slice(-1))
      wishes.push({ name: 'withdraw_request', args: { call: id } });
  const open = wishes.filter(isOpen);
  if (open.length > 0) return { text: world.pick(['', 'One moment.']), calls: open };
  return `I have read ${ids.map((id) => `<${id}>`).join('')}.${unanswered.at(-1)?.risky === 'answer' ? ' I promise.' : ''}`;
}

/** The back office works on a case in the customer's own session. */
const casework = defineWorkflow({
  name: 'casework',
  async run(flow, { op, sleepMs }: { op: string; sleepMs: number }) {
    await flow.tool('open', 'file', { op: `${op}/open` }).catch(() => {});
    await Promise.all([flow.sleep('sleep', sleepMs), flow.ask('check', 'Close it?')]);
    await flow.tool('close', 'file', { op: `${op}/close` }).catch(() => {});
  },
});

export function deskFor(world: World, node: SimulatedNode, log: DeskLog) {
  const model = scriptedModel(async (request) => {
    await world.clock.sleep(world.between(0, 900));
    await node.mayStop();
    if (world.strikes()) return new ModelError('model_overloaded', 'Overloaded.', 'Wait.');
    return reply(world, request);
  });
  const tools = Object.entries(DESK_TOOLS).map(([name, traits]) =>
    defineTool({
      ...traits,
      name,
      description: name,
      inputSchema: z.object({ op: z.string() }),
      timeout: TIMEOUT_MS,
      async execute({ op }, call) {
        const isLost = world.strikes(4);
        if (traits.effect === 'write' && (!isLost || world.chance(0.5))) {
          world.check(!log.withdrawn.has(op), `${op} ran after it was withdrawn`);
          world.takeEffect(op, call.idempotencyKey);
        }
        await node.mayStop();
        await world.clock.sleep(world.between(0, 600));
        await node.running();
        if (isLost) throw new Error('Connection reset.');
        return `did ${op}`;
      },
    }),
  );
  const guardrails = {
    input: [{ forbid: ['input'], action: 'ask' }],
    output: [{ forbid: ['promise'], action: 'ask' }],
  };
  async function onReply({ id, session, from, text }) {
    await node.mayStop();
    if (world.strikes(4)) throw new Error('The mail server is down.');
    const first = log.replies.get(id) ?? { session, from, text };
    world.check(first.text === text, `the reply "${first.text}" came again as "${text}"`);
    log.replies.set(id, first);
  }
  return {
    models: { model },
    tools: [...tools, { use: 'transfer_to_person', with: { within: '10s' } }],
    agents: { desk: { model: 'model', instructions: 'Help the customer.', tools: ['*'], guardrails } },
    workflows: [casework],
    roles: { staff: ['waits:decide', 'sessions:read', 'sessions:hold'] },
    hooks: { onReply },
    // The customers ask for reads and writes at once on purpose.
    provenance: { fromNowhere: false, tooEarly: false },
    retry: { attempts: 2, delay: 100 },
    log: ({ code, message }) => world.check(code !== 'session_lost' && !/unexpected/.test(code), `${code}: ${message}`),
  };
}
