import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { GatewayQuestion } from '../../kernel/runtime/ask.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { budgetAccount } from './budgets.ts';
import { budgetsSchema, checkBudgets } from './config.ts';
import { type BudgetAccount, meterOf } from './meter.ts';
import { accountsOfRun } from './run-accounts.ts';
import { tables } from './tables.ts';

export const budgetsPlugin = definePlugin({
  name: 'budgets',
  tables,
  config: {
    /**
     * Limits on spending across runs, which all processes share. They cost two more commits a request. A request that a
     * crash cuts off stays counted at its worst case.
     */
    budgets: budgetsSchema.optional(),
  },
  configure({ config: { budgets = [] }, deployment }) {
    checkBudgets(budgets, deployment);
    const shared = new WeakMap<RunScope, { agent: string; accounts: BudgetAccount[] }>();
    return {
      provides: { budgets },
      start: ({ database }) => ({
        middleware: {
          ask(scope, question, next) {
            const { tokens, cost } = scope.run.limits;
            if (tokens === undefined && cost === undefined && budgets.length === 0) return next(question);
            const { name: agent } = scope.run.task;
            if (shared.get(scope)?.agent !== agent)
              shared.set(scope, { agent, accounts: budgets.map((each) => budgetAccount(database, scope, each)) });
            const accounts = [...accountsOfRun(scope), ...shared.get(scope)!.accounts];
            const metered: GatewayQuestion = { ...question, meter: meterOf(scope, question.purpose, accounts) };
            return next(metered);
          },
        },
      }),
    };
  },
});
