// Where a PostgreSQL store lives, and the signs that it is an earlier copy of itself.
import type { Bytes } from '../../journal/store.ts';
import type { Database } from '../database.ts';
import { sql } from '../sql.ts';

/** The setting that holds the whereabouts as they were last seen. */
export const WHEREABOUTS = 'whereabouts';

export type Whereabouts = {
  /** The OIDs of the database and of a table. A copy or a loaded dump has new ones, and a replica the same. */
  objects: string;
  /** The cluster's identifier, if this role may read it. */
  cluster?: string;
  /** The point at which a recovery was told to stop. It is empty after a promotion. */
  recoveryTarget: string;
  /** When the server started. */
  server: string;
};

/** `stored` is the setting. Nothing on a standby, which can be neither marked nor worked on. */
export async function readWhereabouts(database: Database) {
  const [row] = await database.query<Whereabouts & { stored: Bytes | null; hasCluster: boolean }>(sql`
    SELECT (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || 'longrein_sessions'::regclass::oid AS objects,
      concat(current_setting('recovery_target', true), current_setting('recovery_target_time', true),
        current_setting('recovery_target_lsn', true), current_setting('recovery_target_xid', true),
        current_setting('recovery_target_name', true)) AS "recoveryTarget",
      extract(epoch FROM pg_postmaster_start_time())::text AS server,
      coalesce(has_function_privilege(to_regprocedure('pg_control_system()')::oid, 'execute'), false) AS "hasCluster",
      (SELECT value FROM longrein_settings WHERE name = ${WHEREABOUTS}) AS stored
    WHERE NOT pg_is_in_recovery()`);
  if (!row) return undefined;
  const { stored: bytes, hasCluster, ...now } = row;
  const stored = bytes ? (JSON.parse(Buffer.from(bytes).toString()) as Stored) : undefined;
  if (stored?.server === now.server) now.cluster = stored.cluster;
  else if (hasCluster) {
    const cluster = sql`SELECT system_identifier::text AS id FROM pg_control_system()`;
    now.cluster = (await database.query<{ id: string }>(cluster))[0]?.id;
  }
  return { now, stored, bytes };
}

/** With `wentBack`, which says how that showed, no node may work until the unfinished runs have been held. */
export type Stored = Whereabouts & { wentBack?: string; holdingUntilMs?: number };

export function signOfCopy(before: Whereabouts, now: Whereabouts): string | undefined {
  if (before.cluster && now.cluster && before.cluster !== now.cluster) return 'it is in another PostgreSQL cluster';
  if (before.objects !== now.objects) return 'its database is a copy, or was loaded from a dump';
  const wasRecovered = now.recoveryTarget !== '' && now.recoveryTarget !== before.recoveryTarget;
  return wasRecovered ? `it was recovered to ${now.recoveryTarget}` : undefined;
}

/** Only if the setting is still `before`. Returns the new value if so. */
export async function replaceWhereabouts(database: Database, before: Bytes | null, next: Stored) {
  const value = Buffer.from(JSON.stringify(next));
  const rows = await database.query(sql`
    INSERT INTO longrein_settings VALUES (${[WHEREABOUTS, value]})
    ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE longrein_settings.value = ${before} RETURNING name`);
  return rows.length > 0 ? value : undefined;
}

/** The time of the last commit that the store has. */
export async function lastWrittenMs(database: Database): Promise<number> {
  const [row] = await database.query<{ atMs: number }>(
    sql`SELECT coalesce(max(updated_at), 0) AS "atMs" FROM longrein_sessions`,
  );
  return row?.atMs ?? 0;
}
