import { type Clock, systemClock } from '../../base/clock.ts';

let originMs = performance.timeOrigin;

/** The wall clock has whole milliseconds only, so the monotonic clock gives the rest while the two agree. */
export function microsecondTime(clock: Clock): number {
  const wallMs = clock.exactMs?.() ?? clock.nowMs();
  if (clock !== systemClock) return Math.round(wallMs * 1000) / 1000;
  const sinceOriginMs = performance.now();
  if (Math.abs(originMs + sinceOriginMs - wallMs) > 2) originMs = wallMs - sinceOriginMs;
  return Math.round((originMs + sinceOriginMs) * 1000) / 1000;
}

/** As in `2030-01-01T09:30:00.123456Z`. */
export function isoMicroseconds(atMs: number): string {
  const atUs = Math.round(atMs * 1000);
  return new Date(Math.floor(atUs / 1000)).toISOString().replace('Z', `${String(atUs % 1000).padStart(3, '0')}Z`);
}
