import type { Migration } from './migration.ts';

/**
 * `effects` has one row for each call that may change something, written with its `tool.started`. The row outlives its
 * session and its user, so its columns are not named `session` and `owner`: see ../ledger.ts for what is left of it.
 * Only children's writes are indexed by `sameness`: a session knows its own, and an index on all would cost each a page.
 *
 * `effect_keys` says which effect holds a key, and from when it is free. `generation` counts how often the key was
 * taken, and so the row stays when it is freed. Only a key that holds for one turn has a `session`, and goes with it.
 */
export const ledger: Migration = {
  name: 'ledger',
  script: ({ id, bytes, time, keyed }) => `
    CREATE TABLE longrein_effects (
      id ${id} PRIMARY KEY, tenant ${id} NOT NULL, tool text NOT NULL, outcome text NOT NULL,
      created_at ${time} NOT NULL, changed_at ${time} NOT NULL, deadline ${time} NOT NULL, released_at ${time},
      made_in ${id}, made_by ${id}, key_id ${id}, family ${id}, turn ${id}, sameness ${id}, wait_id ${id},
      view ${bytes}, words ${bytes}
    );
    CREATE INDEX longrein_effects_created ON longrein_effects (created_at);
    CREATE INDEX longrein_effects_tenant ON longrein_effects (tenant, created_at);
    CREATE INDEX longrein_effects_user ON longrein_effects (made_by, created_at);
    CREATE INDEX longrein_effects_session ON longrein_effects (made_in);
    CREATE INDEX longrein_effects_same ON longrein_effects (sameness) WHERE made_in <> family;
    CREATE INDEX longrein_effects_unknown ON longrein_effects (family) WHERE wait_id IS NOT NULL;

    CREATE TABLE longrein_effect_keys (
      id ${id} PRIMARY KEY, effect ${id} NOT NULL, generation integer NOT NULL, free_at ${time}, session ${id}
    ) ${keyed};
    CREATE INDEX longrein_effect_keys_effect ON longrein_effect_keys (effect);
    CREATE INDEX longrein_effect_keys_session ON longrein_effect_keys (session) WHERE session IS NOT NULL;`,
};
