import { limitReached } from '../../kernel/runtime/limits.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { amountOf, type Purse, type Unit } from './meter.ts';

function runPurse({ run }: RunScope, unit: Unit): Purse {
  const limit = (): number => run.limits[unit] ?? Infinity;
  // A judge is asked before the answer that it judges is in `run.usage`, so we keep a count of our own too.
  let spent = 0;
  let calls = 0;
  let held = 0;
  return {
    unit,
    reserve(amount) {
      spent = Math.max(spent, amountOf(run.usage, unit));
      const left = limit() - spent - held;
      if (amount > left) return { left, mayGrow: calls > 0 };
      calls++;
      held += amount;
      return (real) => {
        held = --calls > 0 ? held - amount : 0;
        spent += real;
      };
    },
    refuse: () => limitReached(unit, limit()),
  };
}

const purses = new WeakMap<RunScope, Purse[]>();

/** A purse for each of the run's limits on tokens and cost. */
export function pursesOfRun(scope: RunScope): Purse[] {
  const both = purses.get(scope) ?? [runPurse(scope, 'tokens'), runPurse(scope, 'cost')];
  purses.set(scope, both);
  return both.filter(({ unit }) => scope.run.limits[unit] !== undefined);
}
