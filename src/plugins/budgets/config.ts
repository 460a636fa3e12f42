import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import type { Deployment } from '../../kernel/deployment.ts';

const budget = z.strictObject({
  /** Each of these has the amount to itself. */
  per: z.enum(['tenant', 'user', 'agent']),
  /** The most that may be spent. */
  cost: field.money,
  /** When it starts anew, in UTC. */
  every: z.enum(['day', 'month']),
});

export const budgetsSchema = field.listOf(budget);

export type Budget = z.input<typeof budget>;

export function checkBudgets(budgets: readonly Budget[], { routes, source }: Deployment): void {
  for (const [index, { per, every }] of budgets.entries()) {
    if (budgets.findIndex((other) => other.per === per && other.every === every) === index) continue;
    throw configError(
      source,
      ['budgets', index],
      `there are two budgets per ${per} and ${every}.`,
      'Keep one of them.',
    );
  }
  const unpriced = budgets.length > 0 && routes.values().find((route) => !route.price);
  if (!unpriced) return;
  const hint = `Give models.${unpriced.name} a \`price: { input, output }\` in USD for a million tokens.`;
  throw configError(
    source,
    ['models', unpriced.name],
    `there are budgets, but the model "${unpriced.name}" has no price.`,
    hint,
  );
}
