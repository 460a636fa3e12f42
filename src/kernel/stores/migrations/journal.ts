import type { ColumnTypes, Migration } from './migration.ts';

// As format 1 had them. The migration `queue` replaces the indexes that use these.
const IS_QUEUED = 'turn IS NOT NULL AND holder IS NULL AND posted > taken';
const IS_TIMED = `due_at IS NOT NULL AND NOT (${IS_QUEUED})`;

/**
 * `records` is the truth: one sealed, chained row per commit of a session. `sessions` holds each chain's head and its
 * lease. `inbox` holds what other processes have sent and the owner has not yet read. `snapshots`, `runs` and `waits`
 * are computed from the records and written with them.
 *
 * `sessions.due_at` is when somebody should claim the session: the end of its lease while it has a holder, else the
 * time of a wake-up, else null. So one index finds decisions, timers and orphans alike. New tasks have their own.
 * `sessions.tag`, unless empty, keeps a due session for the workers that carry it; `worker_tags` says if any lives.
 */
export const journal: Migration = { name: 'journal', format: 1, script };

function script({ id, bytes, time, keyed }: ColumnTypes): string {
  const ownership = `owner ${id} NOT NULL, tenant ${id} NOT NULL, key_id ${id} NOT NULL, name_id ${id} NOT NULL`;
  return `
    CREATE TABLE longrein_settings (name ${id} PRIMARY KEY, value ${bytes} NOT NULL) ${keyed};
    CREATE TABLE longrein_keys (id ${id} PRIMARY KEY, owner ${id} NOT NULL UNIQUE, wrapped ${bytes} NOT NULL) ${keyed};

    CREATE TABLE longrein_sessions (
      id ${id} PRIMARY KEY, ${ownership}, label ${bytes},
      seq integer NOT NULL DEFAULT 0, head ${bytes} NOT NULL,
      epoch integer NOT NULL DEFAULT 0, holder ${id}, due_at ${time}, priority integer, turn integer,
      tag ${id} NOT NULL DEFAULT '',
      posted integer NOT NULL DEFAULT 0, taken integer NOT NULL DEFAULT 0,
      created_at ${time} NOT NULL, updated_at ${time} NOT NULL
    );
    CREATE INDEX longrein_sessions_due ON longrein_sessions (tag, due_at) WHERE ${IS_TIMED};
    CREATE INDEX longrein_sessions_queue ON longrein_sessions (priority DESC, turn, due_at) WHERE ${IS_QUEUED};
    CREATE INDEX longrein_sessions_turn ON longrein_sessions (owner, priority, turn) WHERE turn IS NOT NULL;
    CREATE INDEX longrein_sessions_holder ON longrein_sessions (holder) WHERE holder IS NOT NULL;
    CREATE INDEX longrein_sessions_owner ON longrein_sessions (owner, created_at);
    CREATE INDEX longrein_sessions_created ON longrein_sessions (created_at);
    CREATE TABLE longrein_worker_tags (tag ${id} PRIMARY KEY, alive_until ${time} NOT NULL) ${keyed};

    CREATE TABLE longrein_records (
      session ${id} NOT NULL, seq integer NOT NULL, at ${time} NOT NULL, kind text NOT NULL,
      mac ${bytes} NOT NULL, digest ${bytes}, payload ${bytes},
      PRIMARY KEY (session, seq)
    );
    CREATE TABLE longrein_snapshots (
      session ${id} NOT NULL, seq integer NOT NULL, version text NOT NULL, payload ${bytes} NOT NULL,
      PRIMARY KEY (session, seq)
    );
    CREATE TABLE longrein_inbox (
      session ${id} NOT NULL, position integer NOT NULL, id ${id} NOT NULL, payload ${bytes} NOT NULL,
      PRIMARY KEY (session, position), UNIQUE (session, id)
    );

    CREATE TABLE longrein_runs (
      id ${id} PRIMARY KEY, session ${id} NOT NULL, ${ownership}, name text NOT NULL, status text NOT NULL,
      first_seq integer, last_seq integer, created_at ${time} NOT NULL, view ${bytes} NOT NULL
    );
    CREATE INDEX longrein_runs_created ON longrein_runs (created_at);
    CREATE INDEX longrein_runs_owner ON longrein_runs (owner, created_at);
    CREATE INDEX longrein_runs_session ON longrein_runs (name_id, owner, created_at);
    CREATE INDEX longrein_runs_status ON longrein_runs (status, tenant, name, created_at);

    CREATE TABLE longrein_waits (
      id ${id} PRIMARY KEY, run_id ${id} NOT NULL, session ${id} NOT NULL, ${ownership}, kind text NOT NULL,
      status text NOT NULL, closed_by ${id}, created_at ${time} NOT NULL, view ${bytes} NOT NULL
    );
    CREATE INDEX longrein_waits_open ON longrein_waits (created_at, tenant, kind) WHERE status = 'open';
    CREATE INDEX longrein_waits_decidable ON longrein_waits (created_at) WHERE status = 'open' AND kind <> 'timer';
    CREATE INDEX longrein_waits_session ON longrein_waits (name_id, owner);`;
}
