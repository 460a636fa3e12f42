import { messageOf } from '../../base/errors.ts';
import { type Mark, shortHead } from '../../kernel/journal/checkpoint.ts';
import type { Bytes } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { Checkpoints } from '../../kernel/stores/checkpoints.ts';

const CHECKPOINT_AFTER_MS = 10_000;

/** Puts the heads that this process has moved into a checkpoint soon after, off the way of any run. */
export class CheckpointSigner {
  readonly #host: Host;
  #heads = new Map<string, { seq: number; mac: Bytes; atMs: number }>();
  #checkpoints: Checkpoints | undefined;
  #timer: NodeJS.Timeout | undefined;
  #flushing: Promise<unknown> = Promise.resolve();

  constructor(host: Host, afterTimer: () => void) {
    this.#host = host;
    host.journal.listeners.add((session, { seq, mac, atMs }) => {
      this.#heads.set(session, { seq, mac, atMs });
      // Not the injected clock, whose timers keep a finished program alive.
      this.#timer ??= setTimeout(() => void this.flushOrLog().then(afterTimer), CHECKPOINT_AFTER_MS).unref();
    });
  }

  get checkpoints(): Checkpoints {
    return (this.#checkpoints ??= new Checkpoints(this.#host.journal, this.#host.database));
  }

  flush(): Promise<void> {
    const flushed = this.#flushing.then(() => this.#flushNow());
    this.#flushing = flushed.catch(() => {});
    return flushed;
  }

  flushOrLog(): Promise<void> {
    return this.flush().catch((error: unknown) => {
      const message = `No checkpoint was stored: ${messageOf(error)}`;
      this.#host.runtime.services.log({ level: 'warn', code: 'checkpoint_failed', message });
    });
  }

  async #flushNow(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const heads = this.#heads;
    if (heads.size === 0) return;
    this.#heads = new Map();
    try {
      await this.checkpoints.add(
        [...heads].map(([id, { seq, mac, atMs }]): Mark => [id, seq, shortHead(mac), Math.floor(atMs)]),
      );
    } catch (error) {
      this.#heads = new Map([...heads, ...this.#heads]);
      throw error;
    }
  }
}
