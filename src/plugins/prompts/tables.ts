import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/**
 * `prompt_texts` only grows. `prompts` lists each prompt's versions and says which are in use; its `revision` lets two
 * writers change it without a lock.
 */
const firstTables: Migration = {
  name: 'first-tables',
  format: 1,
  script: ({ id, bytes }) => `
    CREATE TABLE longrein_prompts (name ${id} PRIMARY KEY, revision integer NOT NULL, payload ${bytes} NOT NULL);
    CREATE TABLE longrein_prompt_texts (id ${id} PRIMARY KEY, payload ${bytes} NOT NULL);`,
};

export const tables = [firstTables];
