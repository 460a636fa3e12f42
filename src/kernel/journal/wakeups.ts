// The contract by which workers are woken. A wake-up is a hint: the store says what is due, and the lease who drives it.

export type Wakeup = {
  /** Whom it is for. Letters, digits and `_ . - /`. */
  lane: string;
  /** The session or schedule that has become due. */
  subject: string;
  /** Now by default. Those for now in one lane may be merged into one, whose listener then takes all that is due. */
  atMs?: number;
};

export interface Wakeups {
  /** How often a listener must look for itself, to find what no wake-up has told it of. */
  readonly sweepMs: number;
  /** Wakes one listener of the lane. It neither waits nor throws, and may lose the wake-up. */
  send(wakeup: Wakeup): void;
  /** Once for each lane, `until` it aborts. While `wake` is pending, wake-ups go to other listeners, or wait. */
  listen(lane: string, wake: (subject: string) => void | Promise<void>, until: AbortSignal): void;
  /** Sends what is unsent. Every listener must have been stopped. */
  close(): Promise<void>;
}
