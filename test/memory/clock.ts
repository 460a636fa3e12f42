import { systemClock } from '../../src/base/clock.ts';

/** Runs in real time, as PostgreSQL needs, and can jump. */
export function skippingClock() {
  let aheadMs = 0;
  return { ...systemClock, nowMs: () => systemClock.nowMs() + aheadMs, skip: (ms) => (aheadMs += ms) };
}
