import type { Migration } from './migration.ts';

/**
 * `checkpoints` is a signed chain over the journals' heads. `export_marks` says how far each export has read each
 * journal, and `export_places` holds its other numbers: when a sweep is next due, and offsets in a topic.
 */
export const checkpoints: Migration = {
  name: 'checkpoints',
  format: 1,
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_checkpoints (number integer PRIMARY KEY, body text NOT NULL);
    CREATE TABLE longrein_export_marks (
      session ${id} NOT NULL, reader ${id} NOT NULL, seq integer NOT NULL, PRIMARY KEY (session, reader)
    ) ${keyed};
    CREATE TABLE longrein_export_places (
      reader ${id} NOT NULL, name ${id} NOT NULL, value ${time} NOT NULL, PRIMARY KEY (reader, name)
    ) ${keyed};`,
};
