import type { Clock } from '../../../base/clock.ts';
import type { LogEntry } from '../../../base/log.ts';
import type { Alert } from './alert.ts';

const MOST_SUBJECTS = 10;
const MOST_RUN_IDS = 20;

type Window = { endsAtMs: number; subjects: Set<string>; held?: Alert; timer: NodeJS.Timeout };

/**
 * Lets the first alert of each code and subject through at once, for up to ten subjects. The rest of that code are held
 * back until the quiet time ends, and then sent as one.
 */
export class StormGate {
  readonly #clock: Clock;
  readonly #quietMs: number;
  readonly #send: (alert: Alert) => void;
  readonly #windows = new Map<string, Window>();

  constructor(clock: Clock, quietMs: number, send: (alert: Alert) => void) {
    this.#clock = clock;
    this.#quietMs = quietMs;
    this.#send = send;
  }

  /** Returns whether the alert went out now. */
  offer({ code, level, message, runId, subject = message, report }: LogEntry): boolean {
    const nowMs = this.#clock.nowMs();
    if ((this.#windows.get(code)?.endsAtMs ?? Infinity) <= nowMs) this.#end(code);
    const window = this.#windows.get(code) ?? this.#start(code, nowMs);
    const alert = {
      code,
      level,
      message,
      at: new Date(nowMs).toISOString(),
      count: 1,
      runIds: runId ? [runId] : [],
      report,
    };
    if (!window.subjects.has(subject) && window.subjects.size < MOST_SUBJECTS) {
      window.subjects.add(subject);
      this.#send(alert);
      return true;
    }
    const { count = 0, runIds = [] } = window.held ?? {};
    window.held = {
      ...alert,
      count: count + 1,
      runIds: [...new Set([...runIds, ...alert.runIds])].slice(0, MOST_RUN_IDS),
    };
    return false;
  }

  /** Sends what is held back. */
  flush(): void {
    for (const code of this.#windows.keys()) this.#end(code);
  }

  #start(code: string, nowMs: number): Window {
    // Not the injected clock, whose timers keep a finished program alive.
    const timer = setTimeout(() => this.#end(code), this.#quietMs).unref();
    const window: Window = { endsAtMs: nowMs + this.#quietMs, subjects: new Set(), timer };
    this.#windows.set(code, window);
    return window;
  }

  #end(code: string): void {
    const window = this.#windows.get(code);
    clearTimeout(window?.timer);
    this.#windows.delete(code);
    if (window?.held) this.#send(window.held);
  }
}
