// The simulated model. It has a perfect memory, so it can tell what compaction has kept from it.
import { findPairingFault } from '../../src/base/messages/message.ts';
import { unlessAborted } from '../../src/base/resilience/deadline.ts';
import { ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { CARD, type Errand } from './errand.ts';
import type { SimulatedNode } from './node.ts';
import type { World } from './world.ts';

const callFor = ({ name, op, errand, card }) =>
  errand ? { name: 'ask_helper', args: { task: JSON.stringify(errand) } } : { name, args: { op, card } };

const numberOf = (callId: string) => Number(/\d+$/.exec(callId)[0]);

/** For each op, whether each call of it has succeeded. An owner that was frozen must not learn of later calls. */
function recall(memory: Map<string, Map<number, boolean>>, turn, isCompacted: boolean) {
  const calls = new Map(turn.flatMap((message) => message.calls ?? []).map((call) => [call.id, call]));
  for (const { callId, isError } of turn.filter((message) => message.role === 'tool')) {
    const { op, task } = JSON.parse(calls.get(callId).arguments);
    const key = op ?? JSON.parse(task)[0][0].op.replace(/\.\d\.\d$/, '');
    memory.set(key, (memory.get(key) ?? new Map()).set(numberOf(callId), !isError));
  }
  const latest = calls.size === 0 && isCompacted ? Infinity : Math.max(0, ...calls.keys().map(numberOf));
  return (op: string) => [...(memory.get(op) ?? [])].flatMap(([number, isOk]) => (number <= latest ? [isOk] : []));
}

/** Like a real model, it tries a call once more when it is told that the call failed. It delegates only once. */
function reply(world: World, { messages }, runId: string) {
  world.check(!findPairingFault(messages), `a request is not well paired: ${findPairingFault(messages)}`);
  const turn = messages.slice(messages.findLastIndex((message) => message.role === 'user' && !message.note));
  const digest = messages.find(({ content }) => content.startsWith('<earlier_conversation>'))?.content ?? '';
  if (digest) world.saw('a compaction');
  // A run that takes up a pending call has no errand of its own.
  const news = turn.slice(turn.findLastIndex(({ note }) => !note) + 1);
  if (!world.modelMemory.has(runId) && news.some(({ content }) => content.includes('the pending call')))
    return 'Noted.';
  if (!world.modelMemory.has(runId)) world.modelMemory.set(runId, new Map());
  const memory = world.modelMemory.get(runId);
  const triesOf = recall(memory, turn, digest !== '');
  const isInDigest = (item) => digest.includes(item.op) || digest.includes(`call(s) of ${callFor(item).name}`);
  const isInTurn = ({ op }) => JSON.stringify(turn.slice(1)).includes(op);
  // Its result may have been compacted before the model saw it.
  const mayBeDone = (item) => memory.has(item.op) && !isInTurn(item) && isInDigest(item);

  for (const answer of JSON.parse(turn[0].content) as Errand) {
    for (const item of answer.filter(({ name, op }) => name !== 'look' && triesOf(op).includes(true))) {
      world.check(
        item.errand || world.happened(item.op),
        `the model was told that ${item.op} happened, and it did not`,
      );
      world.check(isInTurn(item) || isInDigest(item), `the model is no longer told of ${item.op}`);
    }
    const open = answer
      .filter(({ op, errand }) => triesOf(op).length < (errand ? 1 : 2) && !triesOf(op).includes(true))
      .filter((item) => !mayBeDone(item));
    for (const { op } of open) memory.set(op, memory.get(op) ?? new Map());
    const text = world.has.compaction ? 'Let me see. '.repeat(200) : '';
    if (open.length > 0) return { text, calls: open.map(callFor) };
  }
  return 'All done.';
}

function provider(world: World, node: SimulatedNode, runIdOf, failureRate: number, what?: string) {
  const scripted = scriptedModel(async (request) => {
    world.check(!JSON.stringify(request).includes(CARD), 'a model was sent a card number');
    await world.clock.sleep(world.between(0, 300));
    await node.mayStop();
    if (world.chance(failureRate)) return new ModelError('model_overloaded', 'Overloaded.', 'Wait.');
    if (what) world.saw(what);
    return request.tools.length === 0 ? 'working' : reply(world, request, runIdOf(request));
  });
  // It streams some answers call by call, and a few of those break off.
  async function generate(request, call) {
    const answer = await scripted.generate(request, call);
    if (!call.onCall || !answer.calls.some(({ name }) => name === 'look') || world.chance(0.3)) return answer;
    for (const whole of answer.calls) {
      call.onCall(whole);
      await unlessAborted(world.clock.sleep(world.between(0, 200)), call.signal);
    }
    await node.mayStop();
    if (world.chance(0.15)) throw new ModelError('model_unreachable', 'Broken off.', 'Wait.');
    return answer;
  }
  return { ...scripted, generate };
}

export function modelsFor(world: World, node: SimulatedNode) {
  const contextWindow = world.has.compaction ? 3000 : 128_000;
  const runIdOf = ({ instructions }) => /run_\w+/.exec(instructions)[0];
  return {
    first: { model: provider(world, node, runIdOf, world.has.fallback ? 0.6 : 0.1), contextWindow },
    second: { model: provider(world, node, runIdOf, 0.1, 'a fallback model'), contextWindow },
  };
}

/** Tells the model which run it speaks for. */
export const modelHooks = {
  beforeModelInvoke: ({ run, instructions }) => ({ instructions: `${instructions} ${run.id}` }),
};
