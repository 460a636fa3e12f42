import { messageOf } from '../../base/errors.ts';
import type { Ride, Rider } from '../../kernel/journal/riders.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { alone } from '../../kernel/stores/riders.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Budget } from './config.ts';
import type { Payer, BudgetAccount } from './meter.ts';

// Whole numbers add up exactly.
const UNITS_PER_USD = 1e9;
// What has been held for longer than this is probably a dead process's, and not worth waiting for.
const LONGEST_HOLD_MS = 60_000;

const toUnits = (usd: number): number => Math.round(usd * UNITS_PER_USD);

type Balance = { account: string; period: string; used: number; held: number };

/**
 * Adds the sum of an account's changes to its row, or none of them if that would pass a `cap`, and returns the rows that
 * it wrote. Only a reservation has a cap, and only reservations make a row: one that is gone has been erased.
 */
const SPENDING: Rider = {
  name: 'spending',
  columns: { account: 'text', period: 'text', owner: 'text', used: 'number', held: 'number', cap: 'number' },
  statement: `
    INSERT INTO longrein_spending AS s (account, period, owner, used, held, held_at)
    SELECT account, period, min(owner), sum(used), sum(held), CASE WHEN count(cap) > 0 THEN longrein_now() ELSE 0 END
    FROM rides AS r GROUP BY account, period
    HAVING (count(cap) = count(*) AND sum(used) <= min(cap))
      OR (SELECT 1 FROM longrein_spending WHERE account = r.account AND period = r.period) = 1
    ORDER BY account, period
    ON CONFLICT (account, period) DO UPDATE SET used = s.used + excluded.used, held = s.held + excluded.held,
      held_at = CASE WHEN excluded.held_at > 0 THEN excluded.held_at ELSE s.held_at END
    WHERE coalesce(s.used + excluded.used <= (SELECT min(cap) FROM rides WHERE account = s.account AND period = s.period), TRUE)
    RETURNING account, period, used, held`,
};

/** A budget as it holds for one run. It is kept in the store, so all processes share it. Days and months are UTC's. */
export function budgetAccount(database: Database, scope: Payer, { per, cost, every }: Budget): BudgetAccount {
  const { addresses, clock, log } = scope.services;
  const { user, runId, name: agent } = scope.run.task;
  const owner = per === 'user' ? addresses.owner(user) : null;
  const account = `${per}/${every}/${owner ?? (per === 'tenant' ? addresses.tenant(user.tenant) : agent)}`;
  const limit = toUnits(cost);
  const periodNow = (): string => new Date(clock.nowMs()).toISOString().slice(0, every === 'day' ? 10 : 7);
  let seen: Omit<Balance, 'account'> | undefined;

  /** In the session's next commit if it can. There it shares its fate with other runs' changes, so a refusal is not final. */
  async function change(period: string, amounts: { used: number; held: number; cap: number | null }) {
    const ride: Ride = { rider: SPENDING, row: { account, period, owner, ...amounts } };
    const outcome = (await scope.session?.writer.carryNow<Balance>(ride)) ?? 'missed';
    const isOurs = (row: Balance): boolean => row.account === account && row.period === period;
    let row = Array.isArray(outcome) ? outcome.find(isOurs) : undefined;
    if (!row && amounts.cap !== null) {
      scope.stopping.throwIfAborted();
      [row] = await database.query<Balance>(alone(database, ride));
    } else if (!row) {
      // Reserving twice is safe, but giving back twice would let the budget be overrun.
      if (outcome === 'unknown') throw new Error('The answer to its commit was lost.');
      [row] = (await (database.queryOnce ?? database.query).call(database, alone(database, ride))) as Balance[];
    }
    seen = row ?? seen;
    return row;
  }

  function warn(error: unknown): void {
    const message = `A call stays counted at its worst case: ${messageOf(error)}`;
    log({ level: 'warn', code: 'budget_unsettled', message, runId });
  }

  return {
    unit: 'cost',
    isShared: true,
    mostLeft: () => (limit - (seen?.period === periodNow() ? seen.used - seen.held : 0)) / UNITS_PER_USD,
    async reserve(usd) {
      const period = periodNow();
      const amount = toUnits(usd);
      const taken = amount <= limit && (await change(period, { used: amount, held: amount, cap: limit }));
      if (!taken) {
        const [row = { used: 0, held: 0, age: 0 }] = await database.query<{
          used: number;
          held: number;
          age: number;
        }>(sql`
          SELECT used, held, longrein_now() - held_at AS age FROM longrein_spending
          WHERE account = ${account} AND period = ${period}`);
        seen = { ...row, period };
        const left = limit - row.used;
        // The last call in flight may have ended between the two statements.
        return { left: left / UNITS_PER_USD, mayGrow: left >= amount || (row.held > 0 && row.age < LONGEST_HOLD_MS) };
      }
      const isEarlyInPeriod = taken.used === taken.held;
      // Nothing waits for this. If it fails, the next period's first call does it.
      if (isEarlyInPeriod)
        database
          .query(sql`DELETE FROM longrein_spending WHERE account = ${account} AND period < ${period}`)
          .catch(() => {});
      return (spent) =>
        change(period, { used: toUnits(spent) - amount, held: -amount, cap: null }).then(() => {}, warn);
    },
    refuse() {
      const message = `The ${per}'s budget of $${cost} a ${every} cannot pay for another call.`;
      log({ level: 'warn', code: 'budget_exceeded', message, runId, alert: true });
      const hint = `Resume the run in the next ${every} (UTC), or raise the budget.`;
      return { status: 'stopped', error: { code: 'budget_exceeded', message, hint } };
    },
  };
}
