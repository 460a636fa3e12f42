import { scriptedModel } from '../../src/testing/index.ts';
import { calling, openTestHarness, testTool } from '../support/harness.ts';

export const [ANN, BOB] = ['ann', 'bob'].map((id) => ({ id, tenant: 'shop' }));

export const ORDER = {
  type: 'object',
  properties: { order: { type: ['string', 'number'] }, amount: { type: 'number' }, reason: { type: 'string' } },
};

export const refundTool = (more = {}, execute = () => ({ receipt: 'R1' })) =>
  testTool('refund', 'write', execute, { inputSchema: ORDER, ...more });

export const keysOf = (tool) => tool.execute.mock.calls.map(([, call]) => call.idempotencyKey);

export const refund = (args = {}) => ['refund', { order: '17', ...args }];
export const delegate = (agent, ...answers) => [`ask_${agent}`, { task: JSON.stringify(answers) }];

/** The user's message lists the answers to give, each a list of calls. The last answer lists the results. */
const obedient = () =>
  scriptedModel(({ messages }) => {
    const turn = messages.slice(messages.findLastIndex((message) => message.role === 'user' && !message.note));
    const calls = JSON.parse(turn[0].content)[turn.filter(({ role }) => role === 'assistant').length];
    return calls ? calling(...calls) : JSON.stringify(turn.flatMap((it) => (it.role === 'tool' ? it.content : [])));
  });

/** An agent `front` with the colleagues `left` and `right`. All do as they are told. */
export function shopConfig(tools) {
  const agent = { model: 'm', instructions: 'Help.', description: 'Helps.', tools: tools.length > 0 ? ['*'] : [] };
  const agents = { front: { ...agent, agents: ['left', 'right'] }, left: agent, right: agent };
  return { models: { m: obedient() }, tools, agents };
}

export async function openShop(tools, config = {}, clock?) {
  const { harness } = await openTestHarness({ ...shopConfig(tools), ...config }, clock);
  async function chat(session, answers, user = ANN) {
    const running = harness.execute({ agent: 'front', session, user, input: JSON.stringify(answers) });
    const run = await (clock ? clock.until(running) : running);
    return { ...run, told: run.status === 'completed' ? JSON.parse(run.text) : undefined };
  }
  const outcomes = async () => (await harness.effects.list()).map(({ outcome }) => outcome);
  return { harness, chat, outcomes };
}
