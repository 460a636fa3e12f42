import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** The runs whose message a forgotten memory came from. Their sessions take it out of the history at the next step. */
export const forgottenTurns: Migration = {
  name: 'forgotten-turns',
  script: ({ id }) => `
    CREATE TABLE longrein_memory_forgotten_turns (
      session ${id} NOT NULL, run_id ${id} NOT NULL, owner ${id} NOT NULL, PRIMARY KEY (session, run_id)
    );
    CREATE INDEX longrein_memory_forgotten_turns_owner ON longrein_memory_forgotten_turns (owner);`,
};
