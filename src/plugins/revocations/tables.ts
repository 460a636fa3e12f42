import type { Migration } from '../../kernel/stores/migrations/migration.ts';

/** `subject` is the pseudonym of a token or a user. It is not named `owner`, since a row must outlast an erasure. */
const revocations: Migration = {
  name: 'revocations',
  script: ({ id, time }) => `
    CREATE TABLE longrein_revocations (subject ${id} PRIMARY KEY, revoked_at ${time} NOT NULL, expires_at ${time});
    CREATE INDEX longrein_revocations_expiry ON longrein_revocations (expires_at);`,
};

export const tables = [revocations];
