import type { Append } from '../../journal/store.ts';
import { endEffect, putEffect } from '../ledger.ts';
import { type Sql, sql } from '../sql.ts';

/** An append's changes to the effect ledger. The same rules for PostgreSQL are in ../postgres/functions.ts. */
export function* ledgerChanges({ session, effects = [], effectKeys = [] }: Append): Generator<Sql> {
  for (const row of effects) yield 'view' in row ? putEffect(session, row) : endEffect(row);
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
