import { hash } from 'node:crypto';
import {
  type Artifact,
  artifactNotFound,
  isArtifactId,
  LARGEST_ARTIFACT_BYTES,
  mediaTypeOf,
  type NewArtifact,
  type OpenedArtifact,
} from '../../base/artifact.ts';
import type { Clock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import type { Keyring } from '../../kernel/journal/keyring.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { allOf, matches, sql } from '../../kernel/stores/sql.ts';
import type { ArtifactObjects } from './objects.ts';

/** A `result` was too large for the model's window, and a `transcript` is the source of a summary. */
export type ArtifactKind = 'file' | 'result' | 'transcript';

/** The pseudonyms of the user and the session that an artifact belongs to. */
export type Home = { owner: string; session: string };

/** `untrustedBy` is what had brought outside text into its session when it was stored. */
type Marked = { untrustedBy?: string };

const LONGEST_LABEL = 255;

function checkArtifact({ name, mediaType = 'a/b', data }: NewArtifact): void {
  const wrong = (problem: string, hint: string): Error => new LongreinError('invalid_artifact', problem, hint);
  if (typeof name !== 'string' || name === '' || name.length > LONGEST_LABEL)
    throw wrong(`An artifact's \`name\` is not text of 1 to ${LONGEST_LABEL} characters.`, 'Give it a file name.');
  if (mediaType.length > LONGEST_LABEL || !/^[\w.+-]+\/[\w.+-]+(;[ -~]*)?$/.test(mediaType))
    throw wrong(`The \`mediaType\` of ${name} is wrong.`, "Give one such as 'text/csv'.");
  if (typeof data !== 'string' && !(data instanceof Uint8Array))
    throw wrong(`The \`data\` of ${name} is neither text nor bytes.`, 'Pass a string, a Buffer or a Uint8Array.');
  if (Buffer.byteLength(data) > LARGEST_ARTIFACT_BYTES)
    throw wrong(`${name} is over ${LARGEST_ARTIFACT_BYTES / 2 ** 20} MB.`, 'Keep it elsewhere, and pass a link.');
}

/** Every read names the owner in its query, so another user's id is the same as none. */
export class ArtifactStore {
  readonly #database: Database;
  readonly #keyring: Keyring;
  readonly #clock: Clock;
  readonly #objects: ArtifactObjects | undefined;

  constructor(database: Database, keyring: Keyring, clock: Clock, objects?: ArtifactObjects) {
    this.#objects = objects;
    this.#database = database;
    this.#keyring = keyring;
    this.#clock = clock;
  }

  /** The id follows from the content, so a retried call stores nothing twice. */
  idOf(session: string, kind: ArtifactKind, { name, mediaType, data }: Required<NewArtifact>): string {
    return `art_${this.#keyring.pseudonym('artifact', session, kind, name, mediaType, hash('sha256', data)).slice(0, 20)}`;
  }

  async put({ owner, session }: Home, kind: ArtifactKind, given: NewArtifact, untrustedBy?: string): Promise<Artifact> {
    checkArtifact(given);
    const { data } = given;
    const [name, mediaType] = [given.name.toWellFormed(), mediaTypeOf(given)];
    const id = this.idOf(session, kind, { name, mediaType, data });
    const artifact = { id, name, mediaType, bytes: Buffer.byteLength(data) };
    const key = await this.#keyring.keyOfOwner(owner);
    const objects = this.#objects && artifact.bytes > this.#objects.aboveBytes ? this.#objects : undefined;
    if (objects && (await this.has(owner, id))) return artifact;
    const object = await objects?.upload(id, session, data);
    const label = key.seal(`label/${id}`, JSON.stringify({ ...artifact, untrustedBy }));
    const payload = key.seal(object?.name ?? `artifact/${id}`, object?.key ?? data);
    // A deletion during the upload has taken the object off the list.
    const isListed = object ? sql`EXISTS (SELECT 1 FROM longrein_objects WHERE name = ${object.name})` : sql`TRUE`;
    const [row] = await this.#database.query<{ object: string | null }>(sql`
      INSERT INTO longrein_artifacts (id, owner, session, kind, created_at, label, payload, object)
      SELECT ${[id, owner, session, kind, this.#clock.nowMs(), label, payload, object?.name ?? null]} WHERE ${isListed}
      ON CONFLICT (id) DO UPDATE SET kind = excluded.kind RETURNING object`);
    if (object && row?.object !== object.name) await objects?.remove(object.name);
    if (!row) throw artifactNotFound(id);
    return artifact;
  }

  async has(owner: string, id: string): Promise<boolean> {
    const rows = await this.#database.query(
      sql`SELECT id FROM longrein_artifacts WHERE id = ${id} AND owner = ${owner}`,
    );
    return rows.length > 0;
  }

  async get(owner: string, id: string, kind?: ArtifactKind): Promise<OpenedArtifact & Marked> {
    if (!isArtifactId(id)) throw artifactNotFound(id);
    const [row] = await this.#database.query<{ label: Uint8Array; payload: Uint8Array; object: string | null }>(sql`
      SELECT label, payload, object FROM longrein_artifacts
      WHERE ${allOf(sql`id = ${id} AND owner = ${owner}`, matches(sql`kind`, kind))}`);
    if (!row) throw artifactNotFound(id);
    const key = await this.#keyring.keyOfOwner(owner);
    const payload = key.unseal(row.object ?? `artifact/${id}`, row.payload);
    const data = row.object === null ? payload : await this.#download(id, row.object, payload);
    return { ...key.unsealJson<Artifact>(`label/${id}`, row.label), data, text: () => new TextDecoder().decode(data) };
  }

  #download(id: string, object: string, key: Uint8Array): Promise<Buffer> {
    if (this.#objects) return this.#objects.download(id, object, key);
    const hint = 'Give every node the `artifacts` that it was stored with.';
    throw new LongreinError('bucket_unavailable', `The content of ${id} is in a bucket, and none is configured.`, hint);
  }

  /** A session's files, newest first. */
  async files({ owner, session }: Home): Promise<Artifact[]> {
    const rows = await this.#database.query<{ id: string; label: Uint8Array }>(sql`
      SELECT id, label FROM longrein_artifacts WHERE owner = ${owner} AND session = ${session} AND kind = 'file'
      ORDER BY created_at DESC, id`);
    if (rows.length === 0) return [];
    const key = await this.#keyring.keyOfOwner(owner);
    return rows
      .map(({ id, label }) => key.unsealJson<Artifact & Marked>(`label/${id}`, label))
      .map(({ untrustedBy: _, ...artifact }) => artifact);
  }

  async idsOf(owner: string): Promise<string[]> {
    const rows = await this.#database.query<{ id: string }>(
      sql`SELECT id FROM longrein_artifacts WHERE owner = ${owner} ORDER BY created_at`,
    );
    return rows.map(({ id }) => id);
  }

  async forgetSession(session: string): Promise<void> {
    await this.#database.query(sql`DELETE FROM longrein_artifacts WHERE session = ${session}`);
  }
}
