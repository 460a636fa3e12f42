import { type Clock, type Driven, systemClock } from '../base/clock.ts';
import { LongreinError } from '../base/errors.ts';
import { type Duration, toMs } from '../base/units.ts';

export interface TestClock extends Clock {
  now(): Date;
  /** Moves the time on, and runs all that falls due on the way, each at its own time. */
  advance(duration: Duration): Promise<void>;
}

type Timer = { atMs: number; fire(): void; disarm(): void };

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_options', problem, hint);

/** A clock for the config's `clock`. Between jumps it runs like any other, so that a timeout or a retry never hangs a test. */
export function testClock({ now = new Date() }: { now?: Date | string } = {}): TestClock {
  const startMs = new Date(now).getTime();
  if (Number.isNaN(startMs)) throw invalid('`now` is not a time.', "Pass a Date, or text such as '2030-01-31T09:00Z'.");
  let offsetMs = startMs - performance.now();
  const nowMs = (): number => Math.floor(performance.now() + offsetMs);
  const timers = new Set<Timer>();
  const harnesses = new Set<Driven>();
  let advancing: Promise<unknown> = Promise.resolve();

  function arm(timer: Timer): void {
    timer.disarm();
    timer.disarm = systemClock.after(timer.atMs - nowMs(), () => ring(timer));
  }

  function ring(timer: Timer): void {
    timer.disarm();
    if (timers.delete(timer)) timer.fire();
  }

  function jump(byMs: number): void {
    offsetMs += byMs;
    for (const timer of [...timers].toSorted((a, b) => a.atMs - b.atMs)) {
      if (timer.atMs <= nowMs()) ring(timer);
      else if (timers.has(timer)) arm(timer);
    }
  }

  async function advance(durationMs: number): Promise<void> {
    for (let leftMs = durationMs; ;) {
      const settledAtMs = nowMs();
      // Before each jump, or a call in flight would time out and its lease would end.
      await Promise.all(harnesses.values().map((harness) => harness.settle()));
      const times = await Promise.all(harnesses.values().map((harness) => harness.nextDueMs(settledAtMs)));
      const untilDueMs = Math.max(0, Math.ceil(Math.min(...times) - nowMs()));
      if (leftMs === 0 && untilDueMs > 0) return;
      const stepMs = Math.min(leftMs, untilDueMs);
      leftMs -= stepMs;
      jump(stepMs);
    }
  }

  return {
    nowMs,
    now: () => new Date(nowMs()),
    random: Math.random,
    after(delayMs, fire) {
      const timer: Timer = { atMs: nowMs() + delayMs, fire, disarm() {} };
      timers.add(timer);
      arm(timer);
      return () => {
        timers.delete(timer);
        timer.disarm();
      };
    },
    drive(harness) {
      harnesses.add(harness);
      harness.closing.addEventListener('abort', () => harnesses.delete(harness));
    },
    async advance(duration) {
      const durationMs = toMs(duration);
      if (durationMs === undefined || !Number.isFinite(durationMs) || durationMs < 0)
        throw invalid(`${JSON.stringify(duration)} is not a duration.`, "Write milliseconds, or text such as '4h'.");
      const start = (): Promise<void> => advance(durationMs);
      await (advancing = advancing.then(start, start));
    },
  };
}
