// An HNSW index of a tenant's shared vectors, on a PostgreSQL in which the extension is installed.
import { hash } from 'node:crypto';
import { Sql, sql } from '../../../kernel/stores/sql.ts';
import type { Storage } from './log.ts';
import type { Entry, Shelf } from './shelf.ts';

const SCHEMA_LOCK = 0x6c6d656d;
const MOST_DIMENSIONS = 4000;
const ROWS_PER_COMMIT = 100;
const TURNING_ROUNDS = 16;

/**
 * A text can be recovered from its vector with the embedder's help. A secret rotation keeps the distances, which are
 * all that the index needs, and nothing else. Each round turns random pairs of dimensions by random angles.
 */
export function rotationOf(secret: string, dimensions: number): (vector: Float32Array) => Float32Array {
  const randomOf = (...place: unknown[]): number =>
    hash('sha256', `${secret}/${place.join()}`, 'buffer').readUInt32BE() / 2 ** 32;
  const turns = Array.from({ length: TURNING_ROUNDS }, (_, round) => {
    const order = Array.from({ length: dimensions }, (__, at) => ({ at, rank: randomOf('rank', round, at) }));
    order.sort((a, b) => a.rank - b.rank);
    return Array.from({ length: dimensions >> 1 }, (__, pair) => {
      const angle = 2 * Math.PI * randomOf('angle', round, pair);
      return { x: order[2 * pair]!.at, y: order[2 * pair + 1]!.at, cos: Math.cos(angle), sin: Math.sin(angle) };
    });
  }).flat();
  return (vector) => {
    const turned = Float32Array.from(vector);
    for (const { x, y, cos, sin } of turns) {
      const first = turned[x]!;
      turned[x] = cos * first - sin * turned[y]!;
      turned[y] = sin * first + cos * turned[y]!;
    }
    return turned;
  };
}

/** One owner's vectors from one embedder. Each space has an index of its own, so none is crowded out by another. */
export class VectorSpace {
  readonly #storage: Storage;
  readonly #owner: string;
  readonly #name: string;
  readonly #type: Sql;
  readonly #isInSpace: Sql;
  readonly #rotate: (vector: Float32Array) => Float32Array;

  static async isPossible({ database }: Storage): Promise<boolean> {
    if (database.dialect !== 'postgres') return false;
    return (await database.query(sql`SELECT 1 WHERE to_regtype('halfvec') IS NOT NULL`)).length > 0;
  }

  static takes(dimensions: number): boolean {
    return dimensions > 0 && dimensions <= MOST_DIMENSIONS;
  }

  constructor(storage: Storage, { log }: Shelf, embedderId: string, dimensions: number) {
    const { keyring } = storage.journal;
    this.#storage = storage;
    this.#owner = log.owner;
    this.#name = keyring.pseudonym('vector space', log.owner, embedderId, String(dimensions)).slice(0, 24);
    this.#rotate = rotationOf(keyring.pseudonym('vector rotation', this.#name), dimensions);
    // A partial index is used only for a literal. These are hex and a number.
    this.#type = new Sql(`halfvec(${dimensions})`);
    this.#isInSpace = new Sql(`space = '${this.#name}'`);
  }

  /** A row goes with its memory, whichever process forgets it. */
  async add(entries: readonly Entry[]): Promise<void> {
    const { database } = this.#storage;
    await database.transaction([
      sql`SELECT pg_advisory_xact_lock(${SCHEMA_LOCK})`,
      sql`CREATE TABLE IF NOT EXISTS longrein_memory_vector_index (
            owner text COLLATE "C", seq integer, space text NOT NULL, vector halfvec NOT NULL, PRIMARY KEY (owner, seq),
            FOREIGN KEY (owner, seq) REFERENCES longrein_memories ON DELETE CASCADE)`,
      sql`CREATE INDEX IF NOT EXISTS ${new Sql(`longrein_memory_vectors_${this.#name}`)} ON longrein_memory_vector_index
          USING hnsw ((vector::${this.#type}) halfvec_ip_ops) WHERE ${this.#isInSpace}`,
    ]);
    for (let from = 0; from < entries.length; from += ROWS_PER_COMMIT) {
      const rows = entries
        .slice(from, from + ROWS_PER_COMMIT)
        .map(({ card, vector }) => ({ seq: card.seq, vector: this.#textOf(vector!) }));
      await database.query(sql`
        INSERT INTO longrein_memory_vector_index AS v SELECT m.owner, m.seq, ${this.#name}, given.vector::halfvec
        FROM json_to_recordset(${JSON.stringify(rows)}) AS given (seq integer, vector text)
          JOIN longrein_memories AS m ON m.owner = ${this.#owner} AND m.seq = given.seq FOR KEY SHARE OF m
        ON CONFLICT (owner, seq) DO UPDATE SET space = excluded.space, vector = excluded.vector
        WHERE v.space <> excluded.space`);
    }
  }

  async nearest(query: Float32Array, count: number): Promise<number[]> {
    const [, rows] = await this.#storage.database.transaction([
      sql`SELECT set_config('hnsw.ef_search', ${String(count)}, true), set_config('enable_sort', 'off', true)`,
      sql`SELECT seq FROM longrein_memory_vector_index WHERE ${this.#isInSpace}
          ORDER BY vector::${this.#type} <#> ${this.#textOf(query)}::${this.#type} LIMIT ${count}`,
    ]);
    return (rows as { seq: number }[]).map(({ seq }) => seq);
  }

  #textOf(vector: Float32Array): string {
    return `[${Array.from(this.#rotate(vector), (value) => value.toFixed(5)).join()}]`;
  }
}
