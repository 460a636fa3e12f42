import type { Migration } from './migration.ts';

/** Which sessions a member of staff may be holding. A row is written before its hold, so only the journal is sure. */
export const holds: Migration = {
  name: 'holds',
  script: ({ id, time, keyed }) => `
    CREATE TABLE longrein_holds (
      session ${id} NOT NULL, staff ${id} NOT NULL, owner ${id} NOT NULL, tenant ${id} NOT NULL,
      created_at ${time} NOT NULL, PRIMARY KEY (session, staff)
    ) ${keyed};`,
};
