// Which tags have a living worker, and which sessions wait for one.
import type { Database } from './database.ts';
import { IS_TIMED } from './migrations/queue.ts';
import { Sql, sql } from './sql.ts';

const TIMED = new Sql(IS_TIMED);

export class WorkerTags {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async keepAlive(tag: string, termMs: number): Promise<void> {
    await this.#database.query(sql`
      INSERT INTO longrein_worker_tags VALUES (${tag}, longrein_now() + ${termMs})
      ON CONFLICT (tag) DO UPDATE SET alive_until = excluded.alive_until`);
  }

  async alive(): Promise<string[]> {
    const rows = await this.#database.query<{ tag: string }>(
      sql`SELECT tag FROM longrein_worker_tags WHERE alive_until > longrein_now()`,
    );
    return rows.map(({ tag }) => tag);
  }

  /** Until its next claim, only workers with the tag find the session due. `seq` fences an owner that was replaced. */
  async reserve(session: string, seq: number, tag: string): Promise<void> {
    await this.#database.query(sql`UPDATE longrein_sessions SET tag = ${tag} WHERE id = ${session} AND seq = ${seq}`);
  }

  /** Empty if the session is anybody's. */
  async reservedFor(session: string): Promise<string> {
    const [row] = await this.#database.query<{ tag: string }>(
      sql`SELECT tag FROM longrein_sessions WHERE id = ${session}`,
    );
    return row?.tag ?? '';
  }

  /** The tags that sessions wait for, found without reading those sessions. */
  async awaited(after = ''): Promise<string[]> {
    const [next] = await this.#database.query<{ tag: string }>(
      sql`SELECT tag FROM longrein_sessions WHERE tag > ${after} AND ${TIMED} ORDER BY tag LIMIT 1`,
    );
    return next ? [next.tag, ...(await this.awaited(next.tag))] : [];
  }

  async openToAll(tag: string): Promise<void> {
    await this.#database.query(sql`UPDATE longrein_sessions SET tag = '' WHERE tag = ${tag} AND ${TIMED}`);
  }
}
