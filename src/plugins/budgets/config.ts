import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { Budget } from './budgets.ts';

export const budgetsSchema = field.listOf(
  z.strictObject({ per: z.enum(['tenant', 'user', 'agent']), cost: field.money, every: z.enum(['day', 'month']) }),
);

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
