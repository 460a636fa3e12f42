import { KEPT_SNAPSHOTS } from '../database.ts';

/** Bytes travel as hex. Many bytes lie in the parameter `large` instead, and the field says where. */
const bytes = (item: string, field: string): string =>
  `coalesce(decode(${item}->>'${field}', 'hex'), substr(large, (${item}->'${field}At')::int, (${item}->'${field}Size')::int))`;

/** Adds `u` to a row of its total that nobody has locked, or else to a new one. So no commit waits for another. */
const addToTotal = (table: string, label: string, ofUser = false): string => `
  UPDATE ${table} SET runs = runs + u.runs, model_runs = model_runs + u."modelRuns",
    input_tokens = input_tokens + u."inputTokens", output_tokens = output_tokens + u."outputTokens",
    cached_tokens = cached_tokens + u."cachedTokens", cost = cost + u.cost
  WHERE (tenant, day, agent, model${ofUser ? ', owner' : ''}) = (s.tenant, u.day, u.agent, u.model${ofUser ? ', s.owner' : ''})
    AND slot = (SELECT slot FROM ${table}
      WHERE (tenant, day, agent, model${ofUser ? ', owner' : ''}) = (s.tenant, u.day, u.agent, u.model${ofUser ? ', s.owner' : ''})
      LIMIT 1 FOR UPDATE SKIP LOCKED);
  IF NOT FOUND THEN
    INSERT INTO ${table} VALUES (s.tenant, u.day, u.agent, u.model, gen_random_uuid(), u.runs, u."modelRuns",
      u."inputTokens", u."outputTokens", u."cachedTokens", u.cost, decode(u."${label}", 'hex')${ofUser ? ', s.owner, s.key_id' : ''});
  END IF;`;

/** Writes the ledger's rows of session `s`. It stands in line, since a call would copy the session's row each time. */
const putEffects = (effects: string): string => `
  FOR n IN 0 .. coalesce(jsonb_array_length(${effects}), 0) - 1 LOOP
    item := ${effects}->n;
    IF item ? 'view' THEN
      INSERT INTO longrein_effects (id, tool, outcome, created_at, changed_at, deadline, family, turn, sameness, wait_id,
        view, words, tenant, made_in, made_by, key_id)
      VALUES (item->>'id', item->>'tool', item->>'outcome', (item->'createdAtMs')::float8, (item->'changedAtMs')::float8,
        (item->>'deadlineMs')::float8, item->>'family', item->>'turn', item->>'sameness', item->>'waitId',
        ${bytes('item', 'view')}, ${bytes('item', 'words')}, s.tenant, s.id, s.owner, s.key_id)
      ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, changed_at = excluded.changed_at,
        deadline = excluded.deadline, family = excluded.family, turn = excluded.turn, sameness = excluded.sameness,
        wait_id = excluded.wait_id, view = excluded.view, words = excluded.words, made_in = excluded.made_in,
        made_by = excluded.made_by, key_id = excluded.key_id;
    ELSE
      UPDATE longrein_effects SET outcome = item->>'outcome', changed_at = (item->'changedAtMs')::float8
      WHERE id = item->>'id';
    END IF;
  END LOOP;`;

// A function is one autocommit statement, so a client that freezes holds no lock. Every statement in these finds its
// rows by key; without `enable_seqscan = off`, a plan made while a table was small would scan it as it grows.
// The same rules for SQLite are in ../sqlite/writes.ts, and one suite tests both.
export const JOURNAL_FUNCTIONS = `
CREATE OR REPLACE FUNCTION longrein_now() RETURNS double precision LANGUAGE sql VOLATILE
RETURN date_part('epoch', clock_timestamp()) * 1000;

CREATE OR REPLACE FUNCTION longrein_add_run(s longrein_sessions, run jsonb, at_seq integer, large bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO longrein_runs SELECT
    run->>'id', s.id, s.owner, s.tenant, s.key_id, s.name_id, run->>'name', run->>'status',
    at_seq, at_seq, (run->>'createdAtMs')::float8, ${bytes('run', 'view')}
  WHERE NOT EXISTS (SELECT FROM longrein_deleted_runs WHERE id = run->>'id')
  ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION longrein_add_usage(s longrein_sessions, additions jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  u record;
BEGIN
  FOR u IN SELECT * FROM jsonb_to_recordset(additions) AS x(day integer, agent text, model text, runs float8,
    "modelRuns" float8, "inputTokens" float8, "outputTokens" float8, "cachedTokens" float8, cost float8,
    "tenantLabel" text, "userLabel" text)
  LOOP
    ${addToTotal('longrein_usage', 'tenantLabel')}
    ${addToTotal('longrein_user_usage', 'userLabel', true)}
  END LOOP;
END $$;

-- Keys are locked after all sessions, and in the order of their ids, so batches cannot deadlock over them.
CREATE OR REPLACE FUNCTION longrein_change_keys(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  c jsonb;
BEGIN
  FOR c IN SELECT value FROM jsonb_array_elements(changes) WITH ORDINALITY ORDER BY value->>'id', ordinality LOOP
    IF c ? 'generation' THEN
      INSERT INTO longrein_effect_keys AS k
      VALUES (c->>'id', c->>'effect', (c->>'generation')::int, NULL, CASE WHEN c ? 'ofTurn' THEN c->>'session' END)
      ON CONFLICT (id) DO UPDATE SET effect = excluded.effect, generation = excluded.generation, free_at = NULL
      WHERE k.generation = excluded.generation - 1 AND k.free_at <= longrein_now();
    ELSE
      UPDATE longrein_effect_keys SET free_at = longrein_now() + (c->>'freeInMs')::float8
      WHERE id = c->>'id' AND effect = c->>'effect';
    END IF;
  END LOOP;
END $$;

-- Most appends are one record and perhaps its effects, which need no read. Null if it was not taken.
CREATE OR REPLACE FUNCTION longrein_extend(session_id text, held_epoch integer, after_seq integer, at_ms double precision,
  mac bytea, payload bytea, effects jsonb, large bytea)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  s record; item jsonb;
BEGIN
  UPDATE longrein_sessions SET seq = seq + 1, head = mac, updated_at = at_ms
  WHERE id = session_id AND epoch = held_epoch AND seq = after_seq AND holder IS NOT NULL
  RETURNING id, tenant, owner, key_id, posted INTO s;
  IF NOT FOUND THEN RETURN NULL; END IF;
  INSERT INTO longrein_records VALUES (session_id, after_seq + 1, at_ms, 'events', mac, NULL, payload);
  ${putEffects('effects')}
  RETURN s.posted;
END $$;

CREATE OR REPLACE FUNCTION longrein_append(appends jsonb, large bytea)
RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  a jsonb; r jsonb; item jsonb; s longrein_sessions; letters integer; outcome text; results jsonb := '[]';
  key_changes jsonb := '[]';
BEGIN
  FOR i IN 0 .. jsonb_array_length(appends) - 1 LOOP
    a := appends->i;
    r := a->'record';

    IF a - '{session,epoch,seq,record,effects,rides}'::text[] = '{}' AND r->>'kind' = 'events' THEN
      letters := longrein_extend(a->>'session', (a->>'epoch')::int, (a->>'seq')::int, (r->>'atMs')::float8,
        decode(r->>'mac', 'hex'), ${bytes('r', 'payload')}, a->'effects', large);
      IF letters IS NOT NULL THEN
        results := results || jsonb_build_object('outcome', 'held', 'posted', letters);
        CONTINUE;
      END IF;
    END IF;

    SELECT * INTO s FROM longrein_sessions WHERE id = a->>'session' FOR NO KEY UPDATE;
    IF NOT FOUND OR s.epoch <> (a->>'epoch')::int OR s.seq <> (a->>'seq')::int OR s.holder IS NULL THEN
      -- After a lost reply the same append comes again, and the head shows that it was taken.
      outcome := CASE
        WHEN s.epoch = (a->>'epoch')::int AND (s.head = decode(r->>'mac', 'hex') OR r IS NULL AND s.holder IS NULL)
        THEN CASE WHEN s.holder IS NULL THEN 'released' ELSE 'held' END ELSE 'fenced' END;
      IF outcome <> 'fenced' AND a ? 'rides' THEN
        results := results || jsonb_build_object('outcome', outcome, 'posted', s.posted, 'isRepeat', true);
        CONTINUE;
      END IF;
    ELSIF a ? 'newRun' AND NOT longrein_add_run(s, a->'newRun', s.seq + 1, large) THEN
      outcome := 'duplicate-run';
    ELSE
      -- Before the record, so that a deletion blanks these entries too.
      ${putEffects("a->'effects'")}
      FOR j IN 0 .. coalesce(jsonb_array_length(a->'effectKeys'), 0) - 1 LOOP
        key_changes := key_changes || (a->'effectKeys'->j || jsonb_build_object('session', s.id));
      END LOOP;

      IF a ? 'usage' THEN PERFORM longrein_add_usage(s, a->'usage'); END IF;

      IF r IS NOT NULL THEN
        s.seq := s.seq + 1;
        s.head := decode(r->>'mac', 'hex');
        s.updated_at := (r->>'atMs')::float8;
        IF r->>'kind' = 'deletion' THEN
          UPDATE longrein_records SET digest = sha256(payload), payload = NULL WHERE session = s.id AND payload IS NOT NULL;
          UPDATE longrein_archive_parts SET content_key = NULL WHERE session = s.id AND content_key IS NOT NULL;
          DELETE FROM longrein_snapshots WHERE session = s.id;
          UPDATE longrein_effects SET words = NULL, sameness = NULL WHERE made_in = s.id;
          DELETE FROM longrein_runs WHERE name_id = s.name_id AND owner = s.owner AND first_seq IS NOT NULL;
          DELETE FROM longrein_waits WHERE name_id = s.name_id AND owner = s.owner;
          IF s.posted = s.taken THEN s.label := NULL; END IF;
        END IF;
        INSERT INTO longrein_records VALUES (s.id, s.seq, s.updated_at, r->>'kind', s.head, NULL, ${bytes('r', 'payload')});
      END IF;

      FOR j IN 0 .. coalesce(jsonb_array_length(a->'runs'), 0) - 1 LOOP
        item := a->'runs'->j;
        UPDATE longrein_runs SET status = item->>'status', view = ${bytes('item', 'view')},
          first_seq = coalesce(first_seq, s.seq), last_seq = s.seq
        WHERE id = item->>'id';
        IF NOT FOUND THEN PERFORM longrein_add_run(s, item, s.seq, large); END IF;
      END LOOP;
      FOR j IN 0 .. coalesce(jsonb_array_length(a->'waits'), 0) - 1 LOOP
        item := a->'waits'->j;
        INSERT INTO longrein_waits AS w VALUES (
          item->>'id', item->>'runId', s.id, s.owner, s.tenant, s.key_id, s.name_id, item->>'kind',
          CASE WHEN (item->'open')::boolean THEN 'open' ELSE 'closed' END, NULL,
          (item->>'createdAtMs')::float8, ${bytes('item', 'view')}
        ) ON CONFLICT (id) DO UPDATE SET view = excluded.view, status = excluded.status WHERE w.status = 'open';
      END LOOP;
      IF a ? 'snapshot' THEN
        item := a->'snapshot';
        INSERT INTO longrein_snapshots VALUES (s.id, s.seq, item->>'version', ${bytes('item', 'payload')});
        DELETE FROM longrein_snapshots WHERE session = s.id AND (version <> item->>'version' OR seq NOT IN (
          SELECT seq FROM longrein_snapshots WHERE session = s.id ORDER BY seq DESC LIMIT ${KEPT_SNAPSHOTS}));
      END IF;
      IF a ? 'taken' THEN
        s.taken := (a->>'taken')::int;
        DELETE FROM longrein_inbox WHERE session = s.id AND position <= s.taken;
      END IF;

      outcome := 'held';
      IF a ? 'release' AND s.posted = s.taken THEN
        outcome := 'released';
        s.holder := NULL;
        s.due_at := longrein_now() + (a->'release'->>'dueInMs')::float8;
      ELSIF a ? 'renewMs' THEN
        s.due_at := longrein_now() + (a->>'renewMs')::float8;
      END IF;
      UPDATE longrein_sessions SET seq = s.seq, head = s.head, updated_at = s.updated_at, label = s.label,
        taken = s.taken, holder = s.holder, due_at = s.due_at
      WHERE id = s.id;
    END IF;

    results := results || CASE WHEN outcome IN ('held', 'released')
      THEN jsonb_build_object('outcome', outcome, 'posted', s.posted) ELSE jsonb_build_object('outcome', outcome) END;
  END LOOP;
  IF key_changes <> '[]' THEN PERFORM longrein_change_keys(key_changes); END IF;
  RETURN results;
END $$;

CREATE OR REPLACE FUNCTION longrein_post(letter jsonb, large bytea)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  s longrein_sessions; earlier integer;
BEGIN
  SELECT * INTO s FROM longrein_sessions WHERE id = letter->>'session' AND key_id <> '' FOR NO KEY UPDATE;
  IF NOT FOUND THEN RETURN NULL; END IF;
  SELECT position INTO earlier FROM longrein_inbox WHERE session = s.id AND id = letter->>'id';
  IF FOUND THEN RETURN earlier; END IF;
  IF letter ? 'newRun' AND NOT longrein_add_run(s, letter->'newRun', NULL, large) THEN RETURN NULL; END IF;
  IF letter ? 'closesWait' THEN
    UPDATE longrein_waits SET status = 'closed', closed_by = letter->>'id' WHERE id = letter->>'closesWait' AND status = 'open';
    IF NOT FOUND THEN
      RETURN (SELECT s.taken FROM longrein_waits WHERE id = letter->>'closesWait' AND closed_by = letter->>'id');
    END IF;
    UPDATE longrein_runs SET status = 'queued' WHERE name_id = s.name_id AND owner = s.owner AND status = 'waiting';
  END IF;
  INSERT INTO longrein_inbox VALUES (s.id, s.posted + 1, letter->>'id', ${bytes('letter', 'payload')});
  UPDATE longrein_sessions SET posted = posted + 1,
    due_at = CASE WHEN holder IS NULL THEN least(due_at, longrein_now()) ELSE due_at END
  WHERE id = s.id;
  RETURN s.posted + 1;
END $$;
`;
