// Alerts in the store, so that the overview shows those of every process, also after a restart.
import { codeOf } from '../../base/errors.ts';
import type { LogEntry } from '../../base/log.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';

export type RaisedAlert = Pick<LogEntry, 'level' | 'code' | 'message' | 'runId'> & { at: string };

export type Raised = { entry: LogEntry; atMs: number };

const KEPT_MS = 7 * 86_400_000;
const MOST_SHOWN = 50;

const unlessErased = (error: unknown): [] => {
  if (codeOf(error) === 'user_erased') return [];
  throw error;
};

async function rowOf({ runtime, journal: { keyring } }: Host, { entry, atMs }: Raised): Promise<Sql[]> {
  const { level, code, runId, subject } = entry;
  const run = runId === undefined ? undefined : await runtime.records.findRun(runId);
  // This one names its user, whose pseudonym is its subject.
  const user = run?.owner ?? (code === 'user_refusals' ? subject : undefined);
  // Without its run, nobody knows whose words it may quote.
  const message = runId === undefined || user ? entry.message : code;
  const owner = user ?? keyring.pseudonym('system');
  const [id, key] = [randomHex(12), await (run ? keyring.keyById(run.keyId) : keyring.keyOfOwner(owner))];
  const alert: RaisedAlert = { at: isoTime(atMs), level, code, message, runId };
  const row = [id, atMs, owner, run?.session ?? null, key.id, key.seal(`alert/${id}`, JSON.stringify(alert))];
  return [sql`INSERT INTO longrein_raised (id, at, owner, session, key_id, payload) VALUES (${row})`];
}

export async function keepAlerts(host: Host, raised: readonly Raised[]): Promise<void> {
  const rows = await Promise.all(raised.map((each) => rowOf(host, each).catch(unlessErased)));
  const expired = sql`DELETE FROM longrein_raised WHERE at < ${host.journal.clock.nowMs() - KEPT_MS}`;
  await host.database.transaction([...rows.flat(), expired]);
}

/** Newest first. */
export async function readAlerts({ database, journal }: Host): Promise<RaisedAlert[]> {
  const rows = await database.query<{ id: string; key_id: string; payload: Uint8Array }>(sql`
    SELECT id, key_id, payload FROM longrein_raised WHERE at >= ${journal.clock.nowMs() - KEPT_MS}
    ORDER BY at DESC LIMIT ${MOST_SHOWN}`);
  const opening = rows.map(({ id, key_id: keyId, payload }) =>
    journal.keyring.keyById(keyId).then((key) => [key.unsealJson<RaisedAlert>(`alert/${id}`, payload)], unlessErased),
  );
  return (await Promise.all(opening)).flat();
}
