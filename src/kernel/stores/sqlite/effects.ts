import type { Append } from '../../journal/store.ts';
import { type Sql, sql } from '../sql.ts';

/** An append's changes to the effect ledger. The same rules for PostgreSQL are in ../postgres/functions.ts. */
export function* ledgerChanges({ session, effects = [], effectKeys = [] }: Append): Generator<Sql> {
  for (const row of effects) {
    yield sql`
      INSERT INTO longrein_effects (id, tool, outcome, created_at, changed_at, deadline, family, turn, sameness, wait_id,
        view, words, tenant, made_in, made_by, key_id)
      SELECT ${row.id}, ${row.tool}, ${row.outcome}, ${row.createdAtMs}, ${row.changedAtMs}, ${row.deadlineMs},
        ${row.family}, ${row.turn}, ${row.sameness}, ${row.waitId}, ${row.view}, ${row.words}, tenant, id, owner, key_id
      FROM longrein_sessions WHERE id = ${session}
      ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, changed_at = excluded.changed_at,
        deadline = excluded.deadline, family = excluded.family, turn = excluded.turn, sameness = excluded.sameness,
        wait_id = excluded.wait_id, view = excluded.view, words = excluded.words, made_in = excluded.made_in,
        made_by = excluded.made_by, key_id = excluded.key_id`;
  }
  for (const change of effectKeys) {
    const { id, effect } = change;
    yield 'generation' in change
      ? sql`
        INSERT INTO longrein_effect_keys AS k VALUES (${id}, ${effect}, ${change.generation}, NULL, ${change.ofTurn ? session : null})
        ON CONFLICT (id) DO UPDATE SET effect = excluded.effect, generation = excluded.generation, free_at = NULL
        WHERE k.generation = excluded.generation - 1 AND k.free_at <= longrein_now()`
      : sql`UPDATE longrein_effect_keys SET free_at = longrein_now() + ${change.freeInMs} WHERE id = ${id} AND effect = ${effect}`;
  }
}
