// The tokens that are refused before they expire: single ones, and all that a user had at some moment.
import { LRUCache } from 'lru-cache';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { sql } from '../../kernel/stores/sql.ts';

/** Another node's revocation takes this long to hold here. */
const FRESH_FOR_MS = 1000;
/** Covers the clocks that are behind. */
const KEPT_PAST_EXPIRY_MS = 3_600_000;

export class Revocations {
  readonly #host: Host;
  readonly #answers = new LRUCache<string, { atMs: number; isRevoked: Promise<boolean> }>({ max: 2000 });

  constructor(host: Host) {
    this.#host = host;
  }

  /** Without its signature, which has several spellings that all verify. */
  #subjectOf(token: string): string {
    return this.#host.journal.keyring.pseudonym('token', token.slice(0, token.lastIndexOf('.')));
  }

  async #add(subject: string, atMs: number, expiresAtMs: number | null): Promise<void> {
    const { database, journal } = this.#host;
    await database.transaction([
      sql`DELETE FROM longrein_revocations WHERE expires_at < ${journal.clock.nowMs() - KEPT_PAST_EXPIRY_MS}`,
      sql`INSERT INTO longrein_revocations (subject, revoked_at, expires_at) VALUES (${[subject, atMs, expiresAtMs]})
          ON CONFLICT (subject) DO UPDATE SET revoked_at = excluded.revoked_at
          WHERE longrein_revocations.revoked_at < excluded.revoked_at`,
    ]);
    this.#answers.clear();
  }

  async #revokedAtMs(subject: string): Promise<number> {
    const [row] = await this.#host.database.query<{ revoked_at: number }>(
      sql`SELECT revoked_at FROM longrein_revocations WHERE subject = ${subject}`,
    );
    return row ? Number(row.revoked_at) : -Infinity;
  }

  /** Now, but after the owner's last revocation even within one millisecond. */
  async nextMomentOf(owner: string): Promise<number> {
    return Math.max(Math.floor(this.#host.journal.clock.nowMs()), (await this.#revokedAtMs(owner)) + 1);
  }

  revokeToken(token: string, expiresAtMs: number): Promise<void> {
    return this.#add(this.#subjectOf(token), this.#host.journal.clock.nowMs(), expiresAtMs);
  }

  async revokeOwner(owner: string): Promise<void> {
    await this.#add(owner, await this.nextMomentOf(owner), null);
  }

  isRevoked(token: string, owner: string, issuedAtMs: number): Promise<boolean> {
    const atMs = this.#host.journal.clock.nowMs();
    const known = this.#answers.get(token);
    if (known && Math.abs(atMs - known.atMs) < FRESH_FOR_MS) return known.isRevoked;
    const isRevoked = Promise.all([this.#revokedAtMs(this.#subjectOf(token)), this.#revokedAtMs(owner)]).then(
      ([itself, itsUser]) => itself > -Infinity || issuedAtMs <= itsUser,
    );
    this.#answers.set(token, { atMs, isRevoked });
    isRevoked.catch(() => this.#answers.delete(token));
    return isRevoked;
  }
}
