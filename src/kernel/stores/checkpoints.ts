import { createPublicKey, type KeyObject } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { parseJson } from '../../base/json.ts';
import {
  type Checkpoint,
  digestOf,
  type Mark,
  signCheckpoint,
  signingKeyOf,
  verifyCheckpoint,
} from '../journal/checkpoint.ts';
import type { Journal } from '../journal/journal.ts';
import { isoMicroseconds, microsecondTime } from '../journal/time.ts';
import type { AuditProblem } from '../journal/verify.ts';
import type { Database } from './database.ts';
import { type Sql, sql } from './sql.ts';

export const MOST_HEADS = 5000;
const CHECKPOINTS_PER_READ = 20;

/** `checkpoint` is there if the row is as it was signed. */
type Link = { number: number; checkpoint?: Checkpoint };
/** A checkpoint that has been read before. */
export type Seen = { number: number; digest: string };
type Expiry = Pick<Checkpoint, 'firstKept' | 'expiredBeforeMs'>;

const NOTHING_EXPIRED: Expiry = { firstKept: 1, expiredBeforeMs: 0 };

const bad = (checkpoint: number, problem: string): AuditProblem => ({
  checkpoint,
  message: `Checkpoint ${checkpoint} ${problem}.`,
});

/** The store's chain of signed checkpoints. Any process may add to it. */
export class Checkpoints {
  readonly publicKey: KeyObject;
  readonly #signingKey: KeyObject;
  readonly #journal: Journal;
  readonly #database: Database;

  constructor(journal: Journal, database: Database) {
    this.#signingKey = signingKeyOf(journal.keyring.signingSeed);
    this.publicKey = createPublicKey(this.#signingKey);
    this.#journal = journal;
    this.#database = database;
  }

  /** Returns the last of the checkpoints that it takes. */
  async add(heads: readonly Mark[]): Promise<Checkpoint> {
    for (let from = 0; ; from += MOST_HEADS) {
      const checkpoint = await this.#append(heads.slice(from, from + MOST_HEADS), NOTHING_EXPIRED);
      if (from + MOST_HEADS >= heads.length) return checkpoint;
    }
  }

  /** Says, signed, that what was last written before this time may go, and drops the checkpoints of that age. */
  async expireBefore(expiredBeforeMs: number): Promise<void> {
    let { firstKept } = await this.expiry();
    for await (const { number, checkpoint } of this.#links(firstKept)) {
      // A gap or a bad checkpoint stays, as evidence.
      if (number !== firstKept || !checkpoint || Date.parse(checkpoint.at) >= expiredBeforeMs) break;
      firstKept++;
    }
    await this.#append([], { firstKept, expiredBeforeMs });
    await this.#database.query(sql`DELETE FROM longrein_checkpoints WHERE number < ${firstKept}`);
  }

  async expiry(): Promise<Expiry> {
    return (await this.#last())?.checkpoint ?? NOTHING_EXPIRED;
  }

  /** The last that was taken before this time. */
  async lastBefore(atMs: number): Promise<Seen | undefined> {
    for (
      let link = await this.#last();
      link;
      [link] = await this.#select(sql`WHERE number < ${link.number} ORDER BY number DESC LIMIT 1`)
    ) {
      const { number, checkpoint } = link;
      if (checkpoint && Date.parse(checkpoint.at) < atMs) return { number, digest: digestOf(checkpoint) };
    }
    return undefined;
  }

  /** Gives `take` each mark after `seen`. Returns what is wrong with the checkpoints, or against those `kept` elsewhere. */
  async read(take: (mark: Mark) => void, kept: readonly unknown[] = [], seen?: Seen): Promise<AuditProblem[]> {
    const { firstKept, expiredBeforeMs } = await this.expiry();
    const problems: AuditProblem[] = [];
    const note = ({ heads }: Checkpoint): void => {
      for (const mark of heads) if (mark[3] >= expiredBeforeMs) take(mark);
    };

    const unmatched = new Map<string, number>();
    for (const given of kept) {
      if (!verifyCheckpoint(given, this.publicKey)) {
        problems.push({
          message: 'A given checkpoint was not signed by this store: it was changed, or the store was.',
        });
        continue;
      }
      note(given);
      if (given.number >= firstKept) unmatched.set(digestOf(given), given.number);
    }

    const from = Math.max(firstKept, Math.min(seen?.number ?? 0, ...unmatched.values()));
    let isSeenLost = seen !== undefined && seen.number >= firstKept;
    let previous: { number: number; digest?: string } = { number: from - 1 };
    for await (const { number, checkpoint } of this.#links(from)) {
      if (number !== previous.number + 1) problems.push(bad(previous.number + 1, 'is missing'));
      else if (checkpoint && previous.digest && checkpoint.previous !== previous.digest)
        problems.push(bad(previous.number, 'is not the one that the next was chained to'));
      if (!checkpoint) problems.push(bad(number, 'was changed or moved'));
      else if (number > (seen?.number ?? 0)) note(checkpoint);
      previous = { number, digest: checkpoint && digestOf(checkpoint) };
      unmatched.delete(previous.digest ?? '');
      isSeenLost &&= previous.digest !== seen?.digest;
    }
    if (seen && isSeenLost) problems.push(bad(seen.number, 'was verified, and is no longer in the store'));
    for (const number of unmatched.values())
      problems.push(bad(number, 'was given, and is not in the store: the store was rolled back'));
    return problems;
  }

  async #append(heads: Mark[], expiry: Expiry): Promise<Checkpoint> {
    for (;;) {
      const { number = 0, checkpoint: last } = (await this.#last()) ?? {};
      const checkpoint = signCheckpoint(
        {
          format: 1,
          number: number + 1,
          at: isoMicroseconds(microsecondTime(this.#journal.clock)),
          previous: last ? digestOf(last) : '',
          firstKept: Math.max(expiry.firstKept, last?.firstKept ?? 0),
          expiredBeforeMs: Math.max(expiry.expiredBeforeMs, last?.expiredBeforeMs ?? 0),
          heads,
        },
        this.#signingKey,
      );
      const added = await this.#database.query(sql`
        INSERT INTO longrein_checkpoints VALUES (${checkpoint.number}, ${JSON.stringify(checkpoint)})
        ON CONFLICT DO NOTHING RETURNING number`);
      if (added.length > 0) return checkpoint;
    }
  }

  async #select(which: Sql): Promise<Link[]> {
    const rows = await this.#database.query<{ number: number; body: string }>(
      sql`SELECT number, body FROM longrein_checkpoints ${which}`,
    );
    return rows.map(({ number, body }) => {
      const checkpoint = parseJson(body);
      return verifyCheckpoint(checkpoint, this.publicKey) && checkpoint.number === number
        ? { number, checkpoint }
        : { number };
    });
  }

  async #last(): Promise<Link | undefined> {
    return (await this.#select(sql`ORDER BY number DESC LIMIT 1`))[0];
  }

  async *#links(from: number): AsyncGenerator<Link> {
    for (let after: number | undefined = from - 1; after !== undefined;) {
      const links = await this.#select(sql`WHERE number > ${after} ORDER BY number LIMIT ${CHECKPOINTS_PER_READ}`);
      yield* links;
      after = links.at(-1)?.number;
      await setImmediate();
    }
  }
}
