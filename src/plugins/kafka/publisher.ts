// Each process publishes the journals that it has written, so the work grows with the fleet and needs no scan. What a
// process leaves behind is found by a sweep, at which they take turns. Neither needs a lock: whoever publishes a journal
// starts at its mark and goes in order, so two at once can repeat a record, and cannot skip one or change the order.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { ExportMarks, type Unread } from '../../kernel/stores/export-marks.ts';
import type { Message } from './client/parts.ts';
import type { TopicWriter } from './client/writer.ts';
import type { KafkaHost } from './host.ts';

export type Outlet = Pick<TopicWriter, 'offsets'> & {
  host: KafkaHost;
  marks: ExportMarks;
  send(this: void, messages: Message[]): Promise<void>;
};

/** What goes to a topic. Its function sends what is new in some journals, and then moves their marks. */
export type Feed = {
  /** Also the journals of content and the inboxes. */
  readsAll?: boolean;
  /** `rows` are those of the journals `ids` that have new records. */
  (outlet: Outlet): (rows: Unread[], ids: string[]) => Promise<void>;
};

const PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;
const SWEEP_EVERY_MS = 10_000;
/** A younger record is still left to the process that wrote it. */
const LEFT_BEHIND_MS = 5000;
/** A busy store is swept less often, so that scanning takes at most this share of the time. */
const SCANNING_SHARE = 0.05;
/** Journals beyond these are left to the sweep. */
const MOST_PENDING = 100_000;
/** An open connection keeps a finished program alive. */
const DISCONNECT_AFTER_MS = 10_000;
const WARN_AFTER_FAILURES = 3;
const LONGEST_CLOSE_MS = 5000;

export const marksOf = (
  { database, journal }: Pick<KafkaHost, 'database' | 'journal'>,
  topic: string,
  readsAll?: boolean,
): ExportMarks => new ExportMarks(database, journal.keyring.pseudonym('kafka', topic), { readsAll });

export class Publisher {
  readonly topic: string;
  failures = 0;
  readonly #host: KafkaHost;
  readonly #writer: TopicWriter;
  readonly #marks: ExportMarks;
  readonly #publish: ReturnType<Feed>;
  readonly #closing = new AbortController();
  /** By journal, the time of its oldest record that is known to be unpublished. */
  readonly #pending = new Map<string, number>();
  #sending = new Map<string, number>();
  #isRunning = false;
  #turn: Promise<unknown> = Promise.resolve();
  #failuresInRow = 0;
  #sentAtMs = 0;
  #sweepAtMs = 0;

  constructor(host: KafkaHost, writer: TopicWriter, feed: Feed) {
    this.topic = writer.topic;
    this.#host = host;
    this.#writer = writer;
    this.#marks = marksOf(host, writer.topic, feed.readsAll);
    this.#publish = feed({
      host,
      marks: this.#marks,
      offsets: writer.offsets,
      send: (messages) => this.#send(messages),
    });
  }

  /** The age of the oldest record that this process knows to be unpublished. */
  get lagMs(): number {
    const nowMs = this.#nowMs;
    return nowMs - [...this.#pending.values(), ...this.#sending.values()].reduce((a, b) => Math.min(a, b), nowMs);
  }

  /** A journal has a new record. This is all that a step pays. */
  note(journal: string, atMs: number): void {
    if (this.#pending.size < MOST_PENDING && !this.#pending.has(journal)) this.#pending.set(journal, atMs);
    if (!this.#isRunning) void this.#run();
  }

  async work(until?: 'idle'): Promise<void> {
    if (until === 'idle') await this.#attempt(() => this.#sweep(Infinity));
    else if (!this.#isRunning) void this.#run();
  }

  /** What cannot be sent in time stays unmarked, for the next process. */
  async close(): Promise<void> {
    this.#closing.abort();
    // A second try, since a failed one leaves a fresh connection.
    const flushed = this.#attempt(() => this.#drain().catch(() => setTimeout(PAUSE_MS).then(() => this.#drain())));
    await unlessAborted(flushed, AbortSignal.timeout(LONGEST_CLOSE_MS)).catch(() => {});
    if (this.#pending.size + this.#sending.size > 0)
      this.#warn('kafka_behind', `Some records are not yet in ${this.topic}. The next process to run publishes them.`);
    this.#writer.close();
  }

  get #nowMs(): number {
    return this.#host.journal.clock.nowMs();
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    this.#isRunning = true;
    for (;;) {
      const pauseMs = Math.min(PAUSE_MS * 2 ** this.#failuresInRow, LONGEST_PAUSE_MS);
      // Not the injected clock, whose timers keep a finished program alive.
      await setTimeout(pauseMs, undefined, { ref: false, signal }).catch(() => {});
      if (signal.aborted) return;
      await this.#attempt(async () => {
        await this.#drain();
        await this.#sweepIfDue();
        if (this.#nowMs - this.#sentAtMs > DISCONNECT_AFTER_MS) this.#writer.disconnect();
      });
    }
  }

  /** One at a time. It never rejects: the marks have not moved, so the next attempt does the same work. */
  #attempt(work: () => Promise<void>): Promise<unknown> {
    return (this.#turn = this.#turn.then(work).then(
      () => (this.#failuresInRow = 0),
      (error: unknown) => {
        this.failures++;
        if (++this.#failuresInRow === WARN_AFTER_FAILURES && !this.#closing.signal.aborted)
          this.#warn('kafka_stalled', `${messageOf(error)} Records wait in the store until it is mended.`);
      },
    ));
  }

  #warn(code: string, message: string): void {
    this.#host.runtime.services.log({ level: 'warn', code, message });
  }

  async #send(messages: Message[]): Promise<void> {
    await this.#writer.write(messages);
    this.#sentAtMs = this.#nowMs;
  }

  /** Only the journals that are pending now, so that a busy process gets to its sweep. */
  async #drain(): Promise<void> {
    for (let left = this.#pending.size; left > 0; left -= ExportMarks.PAGE) {
      this.#sending = new Map(this.#pending.entries().take(ExportMarks.PAGE));
      for (const id of this.#sending.keys()) this.#pending.delete(id);
      try {
        const ids = [...this.#sending.keys()];
        await this.#publish(await this.#marks.unreadOf(ids), ids);
      } catch (error) {
        for (const [id, atMs] of this.#sending) this.#pending.set(id, atMs);
        throw error;
      } finally {
        this.#sending = new Map();
      }
      // SQLite answers without a turn of the event loop.
      await setImmediate();
    }
  }

  async #sweepIfDue(): Promise<void> {
    if (this.#nowMs < this.#sweepAtMs) return;
    this.#sweepAtMs = this.#nowMs + SWEEP_EVERY_MS / 2;
    if (await this.#marks.takeTurn(SWEEP_EVERY_MS)) await this.#sweep(this.#nowMs - LEFT_BEHIND_MS);
  }

  async #sweep(beforeMs: number): Promise<void> {
    let [scanningMs, startMs] = [0, this.#nowMs];
    for await (const behind of this.#marks.behind(beforeMs, startMs)) {
      scanningMs += this.#nowMs - startMs;
      for (const { id, sinceMs } of behind) this.#pending.set(id, sinceMs);
      await this.#drain();
      await this.#marks.keepTurn(Math.max(SWEEP_EVERY_MS, scanningMs / SCANNING_SHARE));
      if (this.#closing.signal.aborted) return;
      startMs = this.#nowMs;
    }
  }
}
