// Refusals are counted in the store, so that tries spread over processes and restarts add up.
import type { User } from '../../../base/identity.ts';
import type { Log, LogEntry } from '../../../base/log.ts';
import type { Database } from '../../../kernel/stores/database.ts';
import { sql } from '../../../kernel/stores/sql.ts';

export type Refusal = { user: Pick<User, 'id' | 'tenant'>; owner: string; kind: string; runId?: string };
export type Thresholds = { refusalsPerUser: number; refusalsPerKind: number };

const MINUTE_MS = 60_000;
const HOUR = 60;
const DAY = 24 * HOUR;
const SPIKE = { minutes: 5, least: 15, timesUsual: 10 };

/** Counts a batch, and raises each alert that is due and that no process has raised in the last hour. */
export async function countRefusals(
  refusals: readonly Refusal[],
  { database, log, nowMs, thresholds }: { database: Database; log: Log; nowMs: number; thresholds: Thresholds },
): Promise<void> {
  const minute = Math.floor(nowMs / MINUTE_MS);
  // Sorted, so that two processes lock rows in the same order.
  const groups = [...Map.groupBy(refusals, ({ kind, owner }) => `${owner}/${kind}`)].toSorted(([a], [b]) =>
    a < b ? -1 : 1,
  );
  await database.transaction(
    groups.flatMap(([, group]) =>
      group.slice(0, 1).map(
        ({ kind, owner }) => sql`
          INSERT INTO longrein_refusals AS r VALUES (${[kind, minute, owner, group.length]})
          ON CONFLICT (kind, minute, owner) DO UPDATE SET count = r.count + excluded.count`,
      ),
    ),
  );

  async function raise(id: string, entry: Pick<LogEntry, 'code' | 'message' | 'runId' | 'report'>): Promise<void> {
    const won = await database.query(sql`
      INSERT INTO longrein_alerts AS a VALUES (${`${entry.code}/${id}`}, ${nowMs})
      ON CONFLICT (id) DO UPDATE SET at = excluded.at WHERE a.at <= ${nowMs - HOUR * MINUTE_MS} RETURNING id`);
    if (won.length === 0) return;
    log({ ...entry, level: 'warn', alert: true, subject: id });
    await database.query(sql`DELETE FROM longrein_alerts WHERE at < ${nowMs - DAY * MINUTE_MS}`);
  }

  for (const { owner, user, runId } of new Map(refusals.map((each) => [each.owner, each])).values()) {
    const kinds = await database.query<{ kind: string; count: number }>(sql`
      SELECT kind, CAST(sum(count) AS integer) AS count FROM longrein_refusals
      WHERE owner = ${owner} AND minute > ${minute - HOUR} GROUP BY kind`);
    const total = kinds.reduce((sum, { count }) => sum + count, 0);
    if (total < thresholds.refusalsPerUser) continue;
    const who = `The user ${JSON.stringify(user.id)}${user.tenant ? ` of ${JSON.stringify(user.tenant)}` : ''}`;
    const report = Object.fromEntries(kinds.map(({ kind, count }) => [kind, count]));
    await raise(owner, {
      code: 'user_refusals',
      message: `${who} was refused ${total} times in an hour.`,
      runId,
      report,
    });
  }

  for (const kind of new Set(refusals.map((each) => each.kind))) {
    await database.query(sql`DELETE FROM longrein_refusals WHERE kind = ${kind} AND minute <= ${minute - DAY}`);
    const [figures] = await database.query<
      Record<'lastHour' | 'lastFiveMinutes' | 'lastDay' | 'users' | 'first', number>
    >(sql`
      SELECT CAST(sum(count) FILTER (WHERE minute > ${minute - HOUR}) AS integer) AS "lastHour",
        CAST(sum(count) FILTER (WHERE minute > ${minute - SPIKE.minutes}) AS integer) AS "lastFiveMinutes",
        CAST(count(DISTINCT owner) FILTER (WHERE minute > ${minute - HOUR}) AS integer) AS users,
        CAST(sum(count) AS integer) AS "lastDay", min(minute) AS first
      FROM longrein_refusals WHERE kind = ${kind}`);
    if (!figures) continue;
    const { lastHour, lastFiveMinutes, lastDay, users, first } = figures;
    const usualPerMinute = (lastDay - lastFiveMinutes) / Math.max(HOUR, minute - SPIKE.minutes - first);
    const report = {
      kind,
      lastFiveMinutes,
      lastHour,
      lastDay,
      users,
      usualPerHour: Math.round(usualPerMinute * HOUR * 10) / 10,
    };
    const details = `Users: ${users}. Usual: ${report.usualPerHour} an hour. See \`longrein audit export --since 1h\`.`;
    if (lastHour >= thresholds.refusalsPerKind) {
      await raise(kind, {
        code: 'many_refusals',
        message: `${kind} was refused ${lastHour} times in an hour. ${details}`,
        report,
      });
    } else if (
      first <= minute - HOUR &&
      lastFiveMinutes >= Math.max(SPIKE.least, SPIKE.timesUsual * usualPerMinute * SPIKE.minutes)
    ) {
      const message = `${kind} was refused ${lastFiveMinutes} times in five minutes. ${details}`;
      await raise(kind, { code: 'refusal_spike', message, report });
    }
  }
}
