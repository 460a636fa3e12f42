import { COLUMN_TYPES, type Dialect } from '../../kernel/stores/database.ts';

/**
 * `checkpoints` is a signed chain over the journals' heads. `export_marks` says how far each export has read each
 * journal, and `export_places` holds its other numbers: when a sweep is next due, and offsets in a topic.
 * `refusals` counts by the minute, and `alerts` says when each was last raised, for all processes together.
 */
export function auditTables(dialect: Dialect): string {
  const { id, time, keyed } = COLUMN_TYPES[dialect];
  return `
    CREATE TABLE longrein_checkpoints (number integer PRIMARY KEY, body text NOT NULL);
    CREATE TABLE longrein_export_marks (
      session ${id} NOT NULL, reader ${id} NOT NULL, seq integer NOT NULL, PRIMARY KEY (session, reader)
    ) ${keyed};
    CREATE TABLE longrein_export_places (
      reader ${id} NOT NULL, name ${id} NOT NULL, value ${time} NOT NULL, PRIMARY KEY (reader, name)
    ) ${keyed};
    CREATE TABLE longrein_refusals (
      kind ${id} NOT NULL, minute integer NOT NULL, owner ${id} NOT NULL, count integer NOT NULL,
      PRIMARY KEY (kind, minute, owner)
    ) ${keyed};
    CREATE INDEX longrein_refusals_owner ON longrein_refusals (owner, minute);
    CREATE TABLE longrein_alerts (id ${id} PRIMARY KEY, at ${time} NOT NULL) ${keyed};`;
}
