import { limitReached } from '../../kernel/runtime/limits.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { amountOf, type BudgetAccount, type Unit } from './meter.ts';

function runAccount({ run }: RunScope, unit: Unit): BudgetAccount {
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

const accounts = new WeakMap<RunScope, BudgetAccount[]>();

/** A budget account for each of the run's limits on tokens and cost. */
export function accountsOfRun(scope: RunScope): BudgetAccount[] {
  const both = accounts.get(scope) ?? [runAccount(scope, 'tokens'), runAccount(scope, 'cost')];
  accounts.set(scope, both);
  return both.filter(({ unit }) => scope.run.limits[unit] !== undefined);
}
