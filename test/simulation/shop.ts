// A shop whose model asks for the same writes again and again, itself and through its colleagues.
import * as z from 'zod';
import { defineTool, defineWorkflow, ToolError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import type { SimulatedNode } from './node.ts';
import { act, check, programFor } from './program.ts';
import { TIMEOUT_MS, type World } from './world.ts';

const once = ['op'];

/** An `op` names a piece of business, so the receiver counts by it, whichever tool, call or key brought it. */
const TOOLS = {
  refund: { effect: 'write', once, checked: true, fallback: 'byHand' },
  credit: { effect: 'write', once },
  approvedCredit: { effect: 'write', once, approval: true },
  keyedCredit: { effect: 'idempotent', once },
  laterCredit: { effect: 'write', once, callsBack: true },
  notify: { effect: 'write' },
  checkedNotify: { effect: 'write', checked: true, fallback: 'byHand' },
  byHand: { effect: 'write' },
};

export const ONCE_TOOLS = Object.keys(TOOLS).filter((name) => TOOLS[name].once);

export type Call = { name: string; args: { op?: string; amount?: number; task?: string } };

/** The answers that a model is to give, whatever it is told. */
export type Script = Call[][];

export function newScript(world: World, wishes: Call[], mayDelegate: boolean): Script {
  const some = (most: number, make) => Array.from({ length: world.between(1, most) }, make);
  const delegation = () => ({
    name: world.pick(['ask_left', 'ask_right']),
    args: { task: JSON.stringify(newScript(world, wishes, false)) },
  });
  return some(mayDelegate ? 3 : 2, () =>
    some(2, () => (mayDelegate && world.chance(0.4) ? delegation() : world.pick(wishes))),
  );
}

const SPARED = {
  'a repeat in one turn': /nothing ran now(?!.*only once)/,
  'a repeat of an earlier turn': /already succeeded earlier/,
  'a key that was taken': /only once/,
};

function stubbornModel(world: World, node: SimulatedNode) {
  return scriptedModel(async ({ messages }) => {
    await world.clock.sleep(world.between(0, 300));
    await node.mayStop();
    const turn = messages.slice(messages.findLastIndex((message) => message.role === 'user' && !message.note));
    const calls = turn.flatMap((message) => message.calls ?? []);
    for (const { callId, content, isError } of turn.filter(({ role }) => role === 'tool')) {
      const { op } = JSON.parse(calls.find(({ id }) => id === callId).arguments);
      const isSaidDone = op && !content.startsWith('Pending') && (!isError || content.includes('already been done'));
      world.check(!isSaidDone || world.happened(op), `the model was told that ${op} happened, and it did not`);
      if (SPARED['a repeat of an earlier turn'].test(content)) world.noticed.add(op);
      for (const [what, pattern] of Object.entries(SPARED)) if (pattern.test(content)) world.saw(what);
    }
    const next = JSON.parse(turn[0].content)[turn.filter(({ role }) => role === 'assistant').length];
    return next ? { calls: next } : 'All done.';
  });
}

export function shopFor(world: World, node: SimulatedNode) {
  const tools = Object.entries(TOOLS).map(([name, { checked, callsBack, ...traits }]) =>
    defineTool({
      ...traits,
      name,
      description: name,
      inputSchema: z.object({ op: z.string(), amount: z.number().optional() }),
      timeout: TIMEOUT_MS,
      execute({ op }, call) {
        if (traits.fallback && !world.isCalm && world.chance(0.3)) throw new ToolError('Down.');
        if (name === 'byHand') world.saw('a fallback tool');
        return act(world, node, { effect: traits.effect, callsBack })(op, call);
      },
      reconcile: checked ? ({ op }) => check(world, node)(op) : undefined,
    }),
  );
  const till = defineWorkflow({
    name: 'till',
    async run(flow, calls: Call[]) {
      const take = ({ name, args }: Call, index: number) =>
        flow.tool(`step ${index}`, name, args).then(
          () => world.check(world.happened(args.op), `the till was told that ${args.op} happened, and it did not`),
          (error) => world.check(error.code === 'step_failed', `${args.op} threw ${error.stack}`),
        );
      await Promise.all(calls.map(take));
    },
  });
  const clerk = { model: 'stubborn', instructions: 'Do as you are told.', tools: ['*'] };
  const { retry, log } = programFor(world, node);
  return {
    models: { stubborn: stubbornModel(world, node) },
    tools,
    agents: { front: { ...clerk, agents: ['left', 'right'] }, left: clerk, right: clerk },
    workflows: [till],
    retry,
    log,
  };
}
