// The simulated workflow. Its code checks all that it is told against the world.
import { defineWorkflow } from '../../src/index.ts';
import { type Errand, type Item, TOOLS } from './errand.ts';
import { TIMEOUT_MS, type World } from './world.ts';

export type WorkflowInput = { errand: Errand; throws: boolean; notBeforeMs: number };

export const undoOf = (op: string) => `undo ${op}`;

export function errandWorkflow(world: World, act, check) {
  const now = (flow, key) => flow.step(key, () => world.clock.nowMs(), { effect: 'read' });

  async function sleep(flow, { op, sleepMs }: Item) {
    const fromMs = await now(flow, `${op} from`);
    await flow.sleep(op, sleepMs);
    world.check(world.clock.nowMs() >= fromMs + sleepMs, `${op} woke early`);
    world.saw('a timer');
  }

  async function ask(flow, { op }: Item) {
    const { action } = await flow.ask(op, 'Go on?');
    world.check(action === 'expire' || world.decided.has(`${action} ${op}`), `${op} got a "${action}" from nobody`);
  }

  async function call(flow, { name, op, inline, fallsBack, undoable }: Item) {
    const { effect, checked } = TOOLS[name];
    const compensate = undoable ? { tool: 'pay', args: { op: undoOf(op) } } : undefined;
    const recovery = { compensate, fallback: fallsBack ? { tool: 'pay', args: { op }, compensate } : undefined };
    const options = { ...recovery, effect, timeout: TIMEOUT_MS, reconcile: checked ? () => check(op) : undefined };
    try {
      await (inline ? flow.step(op, (given) => act(name, op, given), options) : flow.tool(op, name, { op }, recovery));
      world.check(effect === 'read' || world.happened(op), `the workflow was told that ${op} happened, and it did not`);
    } catch (error) {
      world.check(error.code === 'step_failed', `${op} threw ${error.stack}`);
      world.saidNotToHappen.add(op);
    }
  }

  const delegate = (flow, { op, errand }: Item) => flow.agent(op, 'helper', errand).catch(() => 'given up');

  return defineWorkflow({
    name: 'errand',
    async run(flow, { errand, throws, notBeforeMs }: WorkflowInput) {
      world.check(world.clock.nowMs() >= notBeforeMs, 'a delayed task started early');
      const take = (item) => ({ sleep, ask, delegate }[item.name] ?? call)(flow, item);
      for (const [index, together] of errand.entries()) {
        const branches = together.map((item) => take(item).then(() => item.op));
        // The winner names a step, so a replay with another winner stops the run.
        await now(flow, `${await Promise.race(branches)} won`);
        // With the other branches still under way.
        if (throws && index === errand.length - 1) throw new Error('Called off.');
        await Promise.all(branches);
      }
      return 'All done.';
    },
  });
}
