import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import type { User } from '../../base/identity.ts';
import type { StoredRun } from '../../kernel/journal/store.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { allOf, matches, sql } from '../../kernel/stores/sql.ts';
import { valuesIn } from '../masking/events.ts';
import type { EvalsHost } from './host.ts';

export type Feedback = { runId: string; score: number; comment?: string; from: 'user' | 'staff'; createdAt: string };

const LONGEST_COMMENT = 4000;

const feedbackSchema = z.strictObject({
  score: field.number('a number from 0 to 1', (score) => score >= 0 && score <= 1),
  comment: field
    .readAs(`text of at most ${LONGEST_COMMENT} characters`, (value) =>
      typeof value === 'string' && value.length <= LONGEST_COMMENT ? value : undefined,
    )
    .optional(),
});

const placeOf = (runId: string): string => `feedback/${runId}`;

/** A later rating replaces its author's earlier one. It keeps that one's comment, unless it has a comment or `''`. */
export async function giveFeedback(
  host: EvalsHost,
  run: StoredRun,
  by: User | undefined,
  given: unknown,
): Promise<Feedback> {
  const { score, comment } = check(feedbackSchema, given, objectSource('feedback'), 'invalid_task');
  const { addresses, records } = host.runtime;
  const author = by ? addresses.owner(by) : 'operator';
  const nowMs = host.journal.clock.nowMs();
  const guards = comment ? valuesIn(await records.state(run.session)) : undefined;
  const kept =
    comment === undefined
      ? (await readFeedback(host, run, author))[0]?.comment
      : (host.masker?.forPeople(comment, guards) ?? comment);
  const feedback: Feedback = {
    runId: run.id,
    score,
    ...(kept && { comment: kept }),
    from: author === run.owner ? 'user' : 'staff',
    createdAt: isoTime(nowMs),
  };
  const payload = (await host.journal.keyring.keyById(run.keyId)).seal(placeOf(run.id), JSON.stringify(feedback));
  await host.database.query(sql`
    INSERT INTO longrein_feedback (run_id, author, owner, session, score, created_at, payload)
    VALUES (${[run.id, author, run.owner, run.session, score, nowMs, payload]})
    ON CONFLICT (run_id, author) DO UPDATE
    SET score = excluded.score, created_at = excluded.created_at, payload = excluded.payload`);
  return feedback;
}

export const listFeedback = (host: EvalsHost, run: StoredRun, onlyOf: User | undefined): Promise<Feedback[]> =>
  readFeedback(host, run, onlyOf && host.runtime.addresses.owner(onlyOf));

async function readFeedback(host: EvalsHost, run: StoredRun, author: string | undefined): Promise<Feedback[]> {
  const where = allOf(sql`run_id = ${run.id}`, matches(sql`author`, author));
  const rows = await host.database.query<{ payload: Uint8Array }>(
    sql`SELECT payload FROM longrein_feedback WHERE ${where} ORDER BY created_at`,
  );
  const key = await host.journal.keyring.keyById(run.keyId);
  return rows.map(({ payload }) => key.unsealJson<Feedback>(placeOf(run.id), payload));
}

/** All that was said of this user's runs. */
export async function feedbackOn({ database, journal, runtime }: EvalsHost, user: User): Promise<Feedback[]> {
  const owner = runtime.addresses.owner(user);
  const rows = await database.query<{ runId: string; payload: Uint8Array }>(
    sql`SELECT run_id AS "runId", payload FROM longrein_feedback WHERE owner = ${owner} ORDER BY created_at`,
  );
  if (rows.length === 0) return [];
  const key = await journal.keyring.keyOfOwner(owner);
  return rows.map(({ runId, payload }) => key.unsealJson<Feedback>(placeOf(runId), payload));
}

/** Each run's mean score. */
export async function scoresSince({ database }: EvalsHost, sinceMs: number): Promise<Map<string, number>> {
  const rows = await database.query<{ run_id: string; score: number }>(
    sql`SELECT run_id, avg(score) AS score FROM longrein_feedback WHERE created_at >= ${sinceMs} GROUP BY run_id`,
  );
  return new Map(rows.map((row) => [row.run_id, Number(row.score)]));
}
