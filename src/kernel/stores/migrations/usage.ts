import type { Migration } from './migration.ts';

/**
 * `usage` has each tenant's totals by day, agent and model, and outlives its users. `user_usage` has the same for each
 * user. A commit adds to any row of its total that no other has locked, and else makes one with a new `slot`.
 *
 * `usage_backlog` lists the stretches of journals that were stored without their totals.
 */
export const usage: Migration = {
  name: 'usage',
  script({ id, bytes, keyed }) {
    const total = `
      tenant ${id} NOT NULL, day integer NOT NULL, agent ${id} NOT NULL, model ${id} NOT NULL, slot ${id} NOT NULL,
      runs double precision NOT NULL, model_runs double precision NOT NULL, input_tokens double precision NOT NULL,
      output_tokens double precision NOT NULL, cached_tokens double precision NOT NULL, cost double precision NOT NULL`;
    return `
      CREATE TABLE longrein_usage (
        ${total}, label ${bytes} NOT NULL, PRIMARY KEY (tenant, day, agent, model, slot)
      ) ${keyed};
      CREATE TABLE longrein_user_usage (
        ${total}, label ${bytes} NOT NULL, owner ${id} NOT NULL, key_id ${id} NOT NULL,
        PRIMARY KEY (tenant, owner, day, agent, model, slot)
      ) ${keyed};
      CREATE INDEX longrein_user_usage_owner ON longrein_user_usage (owner);

      CREATE TABLE longrein_usage_backlog (
        session ${id} NOT NULL, after_seq integer NOT NULL, last_seq integer NOT NULL, taken_by ${id},
        PRIMARY KEY (session, after_seq)
      ) ${keyed};
      INSERT INTO longrein_usage_backlog SELECT id, 0, seq, NULL FROM longrein_sessions WHERE label IS NOT NULL AND seq > 0;`;
  },
};
