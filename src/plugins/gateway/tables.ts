import { COLUMN_TYPES, type Dialect } from '../../kernel/stores/database.ts';

/**
 * `spending` has one row for each budget's account and period, in billionths of a dollar. `used` includes `held`, the
 * worst cases of calls in flight, so a call that a crash cuts off stays counted. `answers` is the response cache.
 */
export function gatewayTables(dialect: Dialect): string {
  const { id, bytes, time, keyed } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_spending (
      account ${id} NOT NULL, period ${id} NOT NULL, owner ${id},
      used double precision NOT NULL, held double precision NOT NULL, held_at ${time} NOT NULL,
      PRIMARY KEY (account, period)
    ) ${keyed};

    CREATE TABLE longrein_answers (
      id ${id} PRIMARY KEY, owner ${id} NOT NULL, session ${id} NOT NULL, topic ${id},
      expires_at ${time} NOT NULL, payload ${bytes} NOT NULL
    );
    CREATE INDEX longrein_answers_topic ON longrein_answers (owner, topic);
    CREATE INDEX longrein_answers_session ON longrein_answers (session);
    CREATE INDEX longrein_answers_expiry ON longrein_answers (expires_at);`;
}
