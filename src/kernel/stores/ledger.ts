// The effect ledger, in the SQL that both stores share.
import type { EffectEnd, EffectFilter, EffectRow, RebuiltKey, StoredEffect, StoredKey } from '../journal/effects.ts';
import type { Database } from './database.ts';
import { allOf, matches, type Sql, sql } from './sql.ts';

export const putEffect = (session: string, row: EffectRow): Sql => sql`
      INSERT INTO longrein_effects (id, tool, outcome, created_at, changed_at, deadline, family, turn, sameness, wait_id,
        view, words, tenant, made_in, made_by, key_id)
      SELECT ${row.id}, ${row.tool}, ${row.outcome}, ${row.createdAtMs}, ${row.changedAtMs}, ${row.deadlineMs},
        ${row.family}, ${row.turn}, ${row.sameness}, ${row.waitId}, ${row.view}, ${row.words}, tenant, id, owner, key_id
      FROM longrein_sessions WHERE id = ${session}
      ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, changed_at = excluded.changed_at,
        deadline = excluded.deadline, family = excluded.family, turn = excluded.turn, sameness = excluded.sameness,
        wait_id = excluded.wait_id, view = excluded.view, words = excluded.words, made_in = excluded.made_in,
        made_by = excluded.made_by, key_id = excluded.key_id`;

export const endEffect = ({ id, outcome, changedAtMs }: EffectEnd): Sql =>
  sql`UPDATE longrein_effects SET outcome = ${outcome}, changed_at = ${changedAtMs} WHERE id = ${id}`;

const sameWrites = ({ sameness, root }: NonNullable<EffectFilter['same']>): Sql => sql`
  SELECT id FROM longrein_effects WHERE sameness = ${sameness} AND made_in <> family
  UNION ALL SELECT id FROM longrein_effects WHERE made_in = ${root ?? null} AND sameness = ${sameness}`;

export function listEffects(database: Database, filter: EffectFilter): Promise<StoredEffect[]> {
  const { id, before, sinceMs, untilMs, same, unknownIn } = filter;
  const where = allOf(
    matches(sql`id`, id) || sql`outcome <> 'skipped'`,
    matches(sql`made_by`, filter.owner),
    matches(sql`tenant`, filter.tenant),
    matches(sql`tool`, filter.tool),
    sinceMs !== undefined && sql`created_at >= ${sinceMs}`,
    untilMs !== undefined && sql`created_at < ${untilMs}`,
    before !== undefined && sql`(created_at, id) < (SELECT created_at, id FROM longrein_effects WHERE id = ${before})`,
    same && sql`id IN (${sameWrites(same)}) AND outcome = 'succeeded'`,
    unknownIn !== undefined && sql`family = ${unknownIn} AND wait_id IS NOT NULL`,
  );
  const order = (same ?? unknownIn) === undefined ? sql`created_at` : sql`changed_at`;
  return database.query(sql`
    SELECT id, tool, outcome, created_at AS "createdAtMs", changed_at AS "changedAtMs", deadline AS "deadlineMs",
      released_at AS "releasedAtMs", made_in AS session, made_by AS owner, key_id AS "keyId", turn, wait_id AS "waitId",
      view, words
    FROM longrein_effects WHERE ${where} ORDER BY ${order} DESC, id DESC LIMIT ${filter.limit}`);
}

export const readEffectKeys = (database: Database, ids: readonly string[]): Promise<StoredKey[]> =>
  database.query(sql`
    SELECT id, effect, generation, free_at - longrein_now() AS "freeInMs" FROM longrein_effect_keys WHERE id IN (${ids})`);

/** Frees the `once` keys that the effect holds. Returns whether it held any. */
export async function releaseEffect(database: Database, id: string): Promise<boolean> {
  const held = sql`effect = ${id} AND session IS NULL AND (free_at IS NULL OR free_at > longrein_now())`;
  const [, freed = []] = await database.transaction([
    sql`UPDATE longrein_effects SET released_at = longrein_now()
        WHERE id = ${id} AND EXISTS (SELECT 1 FROM longrein_effect_keys WHERE ${held})`,
    sql`UPDATE longrein_effect_keys SET free_at = 0 WHERE ${held} RETURNING id`,
  ]);
  return freed.length > 0;
}

/**
 * Writes what a journal's records give. Journals come in any order, and two calls may have raced for one generation of a
 * key. Then a success has it, else a call that has not failed. A release stands.
 */
export async function rebuildEffects(database: Database, session: string, rows: EffectRow[], keys: RebuiltKey[]) {
  const putKey = ({ id, effect, generation, freeAtMs, ofTurn }: RebuiltKey): Sql => sql`
    INSERT INTO longrein_effect_keys AS k VALUES (${[id, effect, generation, freeAtMs, ofTurn ? session : null]})
    ON CONFLICT (id) DO UPDATE SET effect = excluded.effect, generation = excluded.generation, free_at = excluded.free_at
    WHERE k.generation < excluded.generation OR (k.generation = excluded.generation AND EXISTS (
      SELECT 1 FROM longrein_effects AS held, longrein_effects AS rival
      WHERE held.id = k.effect AND rival.id = excluded.effect AND held.released_at IS NULL
        AND (held.id = rival.id OR (held.outcome <> 'succeeded' AND rival.outcome NOT IN ('failed', 'skipped')))))`;
  if (rows.length > 0) await database.transaction([...rows.map((row) => putEffect(session, row)), ...keys.map(putKey)]);
}

/** What erasure and retention leave of an entry: that the tool ran in this tenant, when, and how it went. */
export const anonymizeEffects = (where: Sql): Sql => sql`
  UPDATE longrein_effects AS e SET made_in = NULL, made_by = NULL, key_id = NULL, family = NULL, turn = NULL,
    sameness = NULL, wait_id = NULL, view = NULL, words = NULL,
    outcome = CASE WHEN outcome = 'running' THEN 'unknown' ELSE outcome END
  WHERE ${where}`;
