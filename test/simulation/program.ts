// The config that every simulated process runs: a faulty model, faulty tools, and a workflow on the same tools.
import * as z from 'zod';
import { defineTool, later, ToolError } from '../../src/index.ts';
import { CARD, TOOLS } from './errand.ts';
import { modelHooks, modelsFor } from './model.ts';
import type { SimulatedNode } from './node.ts';
import { errandWorkflow } from './workflow.ts';
import { TIMEOUT_MS, type World } from './world.ts';

const CALLBACK_WITHIN_MS = 20_000;

const inputSchema = z.object({ op: z.string(), card: z.string().optional() });

export function act(world: World, node: SimulatedNode, { effect, callsBack }: { effect: string; callsBack?: boolean }) {
  return async (op: string, call) => {
    if (world.isCalm) return (world.takeEffect(op, call.idempotencyKey), `did ${op}`);
    if (world.chance(0.08)) throw new ToolError('Refused.', { retryable: world.chance(0.5) });
    const arrives = world.chance(0.92);
    const land = () => {
      if (effect === 'read' || !arrives || (effect === 'idempotent' && world.keys.has(call.idempotencyKey))) return;
      world.keys.add(call.idempotencyKey);
      world.takeEffect(op, call.idempotencyKey);
    };
    // The request may still be on its way when its sender dies, but it lands before the deadline.
    const travelMs = world.chance(0.5) ? 0 : Math.floor((call.deadlineMs - world.clock.nowMs()) * world.clock.random());
    if (travelMs > 0) world.clock.after(travelMs, land);
    else land();
    // The other side may report before the tool has returned, after the deadline, or never.
    const report = arrives ? { result: `did ${op}` } : { error: 'Rejected.' };
    if (callsBack && world.chance(0.9))
      world.clock.after(travelMs + world.pick([0, 1000, 1.5 * CALLBACK_WITHIN_MS]), () =>
        world.callBack(call.callbackToken, report),
      );
    await node.mayStop();
    await world.clock.sleep(travelMs + (world.chance(0.08) ? world.between(TIMEOUT_MS, 4 * TIMEOUT_MS) : 0));
    await node.running();
    if (callsBack && world.chance(0.94)) return later({ within: CALLBACK_WITHIN_MS });
    if (!arrives || world.chance(0.06)) throw new Error('Connection reset.');
    return world.has.masking ? `did ${op} with the card ${CARD}` : `did ${op}`;
  };
}

export function check(world: World, node: SimulatedNode) {
  return async (op: string) => {
    const happened = world.happened(op);
    await node.mayStop();
    if (world.chance(0.1)) throw new Error('The check is down.');
    return happened ? { happened, result: `did ${op}` } : { happened };
  };
}

export function programFor(world: World, node: SimulatedNode) {
  const model = world.has.fallback ? ['first', 'second'] : 'first';
  const tools = Object.entries(TOOLS).map(([name, { effect, checked, approval }]) =>
    defineTool({
      name,
      description: name,
      inputSchema,
      effect,
      approval,
      timeout: TIMEOUT_MS,
      execute({ op, card }, call) {
        world.check([undefined, CARD].includes(card), `${name} was given "${card}" for a card`);
        if (card) world.saw('a masked value');
        return act(world, node, TOOLS[name])(op, call);
      },
      reconcile: checked ? ({ op }) => check(world, node)(op) : undefined,
    }),
  );
  const errand = errandWorkflow(world, (name, op, call) => act(world, node, TOOLS[name])(op, call), check(world, node));
  return {
    models: modelsFor(world, node),
    hooks: modelHooks,
    tools,
    agents: {
      agent: { model, instructions: 'Run the errand.', tools: ['*'], agents: ['helper'] },
      helper: { model, instructions: 'Run the errand.', tools: ['*'] },
    },
    workflows: [errand],
    // The errands mix reads and writes in one answer on purpose.
    provenance: { fromNowhere: false, tooEarly: false },
    retry: { attempts: 2, delay: 100 },
    log({ code, message }) {
      world.check(
        code !== 'session_lost' && !/unexpected/.test(code) && !message.includes(CARD),
        `${code}: ${message}`,
      );
    },
  };
}
