import { messageOf } from '../../base/errors.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Payer, BudgetAccount } from './meter.ts';

/** `cost` is in USD. Days and months are those of UTC. */
import type { Budget } from './config.ts';

// Whole numbers add up exactly.
const UNITS_PER_USD = 1e9;
// What has been held for longer than this is probably a dead process's, and not worth waiting for.
const LONGEST_HOLD_MS = 60_000;

const toUnits = (usd: number): number => Math.round(usd * UNITS_PER_USD);

/** A budget as it holds for one run now. It is kept in the store, so all processes share it. */
export function budgetAccount(database: Database, scope: Payer, { per, cost, every }: Budget): BudgetAccount {
  const { addresses, clock, log } = scope.services;
  const { user, runId, name: agent } = scope.run.task;
  const owner = per === 'user' ? addresses.owner(user) : null;
  const account = `${per}/${every}/${owner ?? (per === 'tenant' ? addresses.tenant(user.tenant) : agent)}`;
  const limit = toUnits(cost);

  async function take(period: string, amount: number): Promise<boolean> {
    if (amount > limit) return false;
    const [row] = await database.query<{ used: number }>(sql`
      INSERT INTO longrein_spending AS s (account, period, owner, used, held, held_at)
      VALUES (${account}, ${period}, ${owner}, ${amount}, ${amount}, longrein_now())
      ON CONFLICT (account, period) DO UPDATE
        SET used = s.used + excluded.used, held = s.held + excluded.held, held_at = excluded.held_at
        WHERE s.used + excluded.used <= ${limit}
      RETURNING used`);
    const isFirst = row?.used === amount;
    if (isFirst)
      await database.query(sql`DELETE FROM longrein_spending WHERE account = ${account} AND period < ${period}`);
    return row !== undefined;
  }

  return {
    unit: 'cost',
    isShared: true,
    async reserve(usd) {
      const period = new Date(clock.nowMs()).toISOString().slice(0, every === 'day' ? 10 : 7);
      const thisRow = sql`account = ${account} AND period = ${period}`;
      const amount = toUnits(usd);
      if (!(await take(period, amount))) {
        const [row = { used: 0, held: 0, age: 0 }] = await database.query<{ used: number; held: number; age: number }>(
          sql`SELECT used, held, longrein_now() - held_at AS age FROM longrein_spending WHERE ${thisRow}`,
        );
        const left = limit - row.used;
        // The last call in flight may have ended between the two statements.
        return { left: left / UNITS_PER_USD, mayGrow: left >= amount || (row.held > 0 && row.age < LONGEST_HOLD_MS) };
      }
      return async (spent) => {
        const change = toUnits(spent) - amount;
        await database
          .query(sql`UPDATE longrein_spending SET used = used + ${change}, held = held - ${amount} WHERE ${thisRow}`)
          .catch((error: unknown) => {
            const message = `A call stays counted at its worst case: ${messageOf(error)}`;
            log({ level: 'warn', code: 'budget_unsettled', message, runId });
          });
      };
    },
    refuse() {
      const message = `The ${per}'s budget of $${cost} a ${every} cannot pay for another call.`;
      log({ level: 'warn', code: 'budget_exceeded', message, runId, alert: true });
      const hint = `Resume the run in the next ${every} (UTC), or raise the budget.`;
      return { status: 'stopped', error: { code: 'budget_exceeded', message, hint } };
    },
  };
}
