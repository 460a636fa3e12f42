// The channels' rows: where sessions are answered, and the queue of what came in and is to go out.
import { type Host, sql, type User } from '../../kernel/plugin/public.ts';
import type { Incoming } from './transport.ts';

/** An older message is refused. WhatsApp repeats a webhook for up to seven days. */
export const OLDEST_MESSAGE_MS = 8 * 86_400_000;

export type Home = { user: User; session: string };
export type Place = { channel: string; thread: string };

export type Work =
  | { kind: 'message'; message: Incoming }
  | { kind: 'text'; text: string }
  | { kind: 'file'; artifactId: string }
  | { kind: 'card'; waitId: string }
  /** Keeps a card that has been posted up to date. */
  | { kind: 'watch'; waitId: string; messageId: string; shown: string };

export type Item<Kind = Work['kind']> = Home & Place & Extract<Work, { kind: Kind }>;

export type Claim<Kind = Work['kind']> = {
  id: string;
  lane: string;
  tries: number;
  createdAtMs: number;
  /** Until then no other worker takes it. */
  heldUntilMs: number;
  /** An earlier try began, and nobody knows how it ended. */
  isUnsure: boolean;
  item: Item<Kind>;
};

type Sealed = { id: string; key_id: string; body: Uint8Array };
type Row = Sealed & { channel: string; lane: string; state: string; tries: number; created_at: number };

export class ChannelStore {
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  #name(...parts: string[]): string {
    return this.#host.pseudonym('channel', ...parts);
  }

  #sessionOf({ user, session }: Home): string {
    return this.#host.addresses.session(user, session);
  }

  /** The columns `owner, session, key_id, body`. */
  async #seal(id: string, home: Home, content: object) {
    const { keyId, body } = await this.#host.seal(home.user, `channel/${id}`, content);
    return [this.#host.addresses.owner(home.user), this.#sessionOf(home), keyId, body];
  }

  #open<Content>({ id, key_id: keyId, body }: Sealed): Promise<Content> {
    return this.#host.unseal(`channel/${id}`, { keyId, body });
  }

  async link(home: Home, { channel, thread }: Place): Promise<void> {
    await this.#host.database.query(sql`
      INSERT INTO longrein_channel_threads (owner, session, key_id, body)
      VALUES (${await this.#seal(this.#sessionOf(home), home, { channel, thread })})
      ON CONFLICT (session) DO UPDATE SET key_id = excluded.key_id, body = excluded.body`);
  }

  async placeOf(home: Home): Promise<Place | undefined> {
    const [row] = await this.#host.database.query<Sealed>(
      sql`SELECT session AS id, key_id, body FROM longrein_channel_threads WHERE session = ${this.#sessionOf(home)}`,
    );
    return row && this.#open(row);
  }

  #laneOf(item: Item): string {
    if (item.kind === 'message') return this.#name('in', this.#sessionOf(item));
    return item.kind === 'watch' ? this.#name('watch', item.waitId) : this.#name('out', item.channel, item.thread);
  }

  /** An item whose `key` its thread has had is dropped. One whose cause is older than a restore starts in doubt. */
  async add(key: string, item: Item, causedAtMs?: number): Promise<void> {
    const { database, clock } = this.#host;
    const [id, lane, nowMs] = [this.#name(item.channel, item.thread, key), this.#laneOf(item), clock.nowMs()];
    const state =
      causedAtMs === undefined
        ? 'ready'
        : sql`COALESCE((SELECT 'begun' FROM longrein_channel_restores WHERE restored_at > ${causedAtMs} LIMIT 1), 'ready')`;
    const position =
      item.kind === 'message'
        ? sql`${item.message.sentAtMs}`
        : sql`(SELECT COALESCE(MAX(position), 0) + 1 FROM longrein_channel_queue WHERE lane = ${lane})`;
    await database.query(sql`
      INSERT INTO longrein_channel_queue
        (id, channel, lane, position, owner, session, key_id, body, state, tries, due_at, created_at)
      VALUES (${[id, item.channel, lane]}, ${position}, ${await this.#seal(id, item, item)},
        ${state}, 0, ${[nowMs, causedAtMs ?? nowMs]})
      ON CONFLICT (id) DO NOTHING`);
  }

  /** The first item of each lane, if it is due. */
  due(channel: string, limit: number): Promise<Pick<Row, 'id' | 'tries' | 'state'>[]> {
    return this.#host.database.query(sql`
      SELECT id, tries, state FROM longrein_channel_queue AS it
      WHERE state <> 'done' AND due_at <= ${this.#host.clock.nowMs()} AND channel = ${channel} AND NOT EXISTS (
        SELECT 1 FROM longrein_channel_queue
        WHERE lane = it.lane AND state <> 'done' AND (position, id) < (it.position, it.id))
      ORDER BY due_at LIMIT ${limit}`);
  }

  /** Gives nothing if another worker was quicker. */
  async claim({ id, tries, state }: Pick<Row, 'id' | 'tries' | 'state'>, forMs: number): Promise<Claim | undefined> {
    const heldUntilMs = this.#host.clock.nowMs() + forMs;
    const [row] = await this.#host.database.query<Row>(sql`
      UPDATE longrein_channel_queue SET state = 'begun', tries = tries + 1, due_at = ${heldUntilMs}
      WHERE id = ${id} AND tries = ${tries} AND state = ${state} RETURNING id, lane, key_id, body, created_at`);
    if (!row) return undefined;
    const [item, createdAtMs] = [await this.#open<Item>(row), Number(row.created_at)];
    return { id, lane: row.lane, tries: tries + 1, createdAtMs, heldUntilMs, isUnsure: state === 'begun', item };
  }

  /** Keeps `isUnsure` and `item` as the claim now has them. */
  async postpone({ id, tries, isUnsure, item }: Claim, delayMs: number): Promise<void> {
    const body = item.kind === 'watch' ? ((await this.#seal(id, item, item)).at(-1) ?? null) : sql`body`;
    await this.#host.database.query(sql`
      UPDATE longrein_channel_queue
      SET state = ${isUnsure ? 'begun' : 'ready'}, due_at = ${this.#host.clock.nowMs() + delayMs}, body = ${body}
      WHERE id = ${id} AND tries = ${tries} AND state <> 'done'`);
  }

  async finish({ id }: Claim, messageId?: string): Promise<void> {
    await this.#host.database.query(sql`
      UPDATE longrein_channel_queue
      SET state = 'done', body = NULL, receipt = ${messageId ? this.#name(messageId) : null},
        due_at = ${this.#host.clock.nowMs()}
      WHERE id = ${id}`);
  }

  /** Those of the thread's messages that no earlier item accounts for. */
  async unaccounted<Message extends { id: string }>({ lane }: Claim, messages: Message[]): Promise<Message[]> {
    if (messages.length === 0) return [];
    const rows = await this.#host.database.query<{ receipt: string }>(sql`
      SELECT receipt FROM longrein_channel_queue
      WHERE lane = ${lane} AND receipt IN (${messages.map(({ id }) => this.#name(id))})`);
    return messages.filter(({ id }) => !rows.some(({ receipt }) => receipt === this.#name(id)));
  }

  async refreshCards(waitId: string): Promise<void> {
    await this.#host.database.query(
      sql`UPDATE longrein_channel_queue SET due_at = 0 WHERE lane = ${this.#name('watch', waitId)} AND state = 'ready'`,
    );
  }

  async prune(): Promise<void> {
    const beforeMs = this.#host.clock.nowMs() - OLDEST_MESSAGE_MS;
    await this.#host.database.query(
      sql`DELETE FROM longrein_channel_queue WHERE state = 'done' AND due_at < ${beforeMs}`,
    );
  }

  /** What was waiting at the time of a backup may have been sent since. */
  async doubtAll(backupAt: string): Promise<void> {
    await this.#host.database.transaction([
      sql`UPDATE longrein_channel_queue SET state = 'begun' WHERE state = 'ready'`,
      sql`INSERT INTO longrein_channel_restores VALUES (${[this.#host.clock.nowMs(), backupAt]}) ON CONFLICT DO NOTHING`,
    ]);
  }

  /** The time of the backup from which the item has come back, if it has. */
  async restoredFrom({ isUnsure, createdAtMs }: Claim<'message'>): Promise<string | undefined> {
    if (!isUnsure) return undefined;
    const [row] = await this.#host.database.query<{ backup_at: string }>(sql`
      SELECT backup_at FROM longrein_channel_restores WHERE restored_at > ${createdAtMs} ORDER BY restored_at DESC`);
    return row?.backup_at;
  }

  async forget(session: string): Promise<void> {
    await this.#host.database.transaction([
      sql`DELETE FROM longrein_channel_threads WHERE session = ${session}`,
      sql`DELETE FROM longrein_channel_queue WHERE session = ${session}`,
    ]);
  }

  async allOf(user: User): Promise<unknown[]> {
    const owner = this.#host.addresses.owner(user);
    const rows = await this.#host.database.query<Sealed>(sql`
      SELECT session AS id, key_id, body FROM longrein_channel_threads WHERE owner = ${owner} UNION ALL
      SELECT id, key_id, body FROM longrein_channel_queue WHERE owner = ${owner} AND state <> 'done'`);
    return Promise.all(rows.map((row) => this.#open(row)));
  }
}
