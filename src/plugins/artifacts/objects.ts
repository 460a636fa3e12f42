// Large artifacts, in a bucket. Each object has a key of its own, which only its artifact's row holds. So deleting the row
// makes the object unreadable at once: through an outage, and in the bucket's old versions too.
import { createSecretKey, randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { seal, unseal } from '../../kernel/journal/cipher.ts';
import { corrupt } from '../../kernel/journal/keyring.ts';
import { copiedAtMs } from '../../kernel/stores/backup/copied.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';
import type { S3Bucket } from './s3.ts';

/** An upload that has no artifact after this long has been given up. */
const LONGEST_UPLOAD_MS = 3_600_000;
const DELETED_AT_ONCE = 16;

const IS_UNUSED = sql`NOT EXISTS (SELECT 1 FROM longrein_artifacts AS a WHERE a.id = o.artifact AND a.object = o.name)`;

export class ArtifactObjects {
  readonly aboveBytes: number;
  readonly #bucket: S3Bucket;
  readonly #database: Database;
  readonly #clock: Clock;

  constructor(bucket: S3Bucket, aboveBytes: number, database: Database, clock: Clock) {
    this.aboveBytes = aboveBytes;
    this.#bucket = bucket;
    this.#database = database;
    this.#clock = clock;
  }

  /** The name is stored first, so that no crash leaves an object of which the store does not know. */
  async upload(artifact: string, session: string, data: Uint8Array | string): Promise<{ name: string; key: Buffer }> {
    const [name, key] = [`artifacts/${randomBytes(16).toString('hex')}`, randomBytes(32)];
    await this.#database.query(sql`
      INSERT INTO longrein_objects VALUES (${[name, artifact, session, this.#clock.nowMs()]}) ON CONFLICT DO NOTHING`);
    await this.#bucket.put(name, seal(createSecretKey(key), name, data));
    return { name, key };
  }

  async download(artifact: string, name: string, key: Uint8Array): Promise<Buffer> {
    const sealed = await this.#bucket.get(name);
    if (!sealed) {
      const hint = "Check `artifacts.bucket` and `prefix`, and the bucket's rules for expiry.";
      throw new LongreinError('artifact_lost', `The content of ${artifact} is not in ${this.#bucket.where}.`, hint);
    }
    const data = unseal(createSecretKey(key), name, sealed);
    if (!data) throw corrupt(`The content of ${artifact} in ${this.#bucket.where}`);
    return data;
  }

  async remove(name: string): Promise<void> {
    await this.#bucket.delete(name);
    await this.#database.query(sql`DELETE FROM longrein_objects WHERE name = ${name}`);
  }

  /** Once the session's artifacts have been deleted. */
  removeOf(session: string): Promise<void> {
    return this.#removeUnused(sql`home = ${session}`);
  }

  /** What an outage or a crash has left behind. */
  sweep(): Promise<void> {
    return this.#removeUnused(sql`created_at < ${this.#clock.nowMs() - LONGEST_UPLOAD_MS}`);
  }

  async #removeUnused(where: Sql): Promise<void> {
    const isOwn = sql`created_at > ${await copiedAtMs(this.#database)}`;
    for (let after: string | undefined = ''; after !== undefined;) {
      const rows: { name: string }[] = await this.#database.query(sql`
        SELECT name FROM longrein_objects AS o WHERE ${where} AND ${isOwn} AND name > ${after} AND ${IS_UNUSED}
        ORDER BY name LIMIT ${DELETED_AT_ONCE}`);
      await Promise.all(rows.map(({ name }) => this.remove(name)));
      after = rows.at(-1)?.name;
    }
  }
}
