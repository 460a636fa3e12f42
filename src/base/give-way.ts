// Work on a very large value stops everything else in the process. So it is done in stretches, with rests between them.
import { setTimeout as sleep } from 'node:timers/promises';

/** From this many characters or bytes on, a value takes long enough to matter. */
export const LARGE_VALUE = 2 ** 20;
const STRETCH_MS = 20;
/** Stretches come in runs, and a short run of another user must not meet them all. */
const REST_PER_STRETCH = 2;

// Shared by all such work, or one piece of it would fill another's rest.
let startedAtMs: number | undefined;
let restUntilMs = 0;

function endStretchIfLong(): void {
  const nowMs = performance.now();
  const heldMs = nowMs - (startedAtMs ?? nowMs);
  if (heldMs < STRETCH_MS) return;
  restUntilMs = Math.max(restUntilMs, nowMs) + REST_PER_STRETCH * heldMs;
  startedAtMs = undefined;
}

/** For a step that turned out to be such work, and could not wait for `giveWay`. */
export function countStretch(sinceMs: number): void {
  startedAtMs = Math.min(startedAtMs ?? sinceMs, sinceMs);
  endStretchIfLong();
  startedAtMs = undefined;
}

/**
 * Call it between the steps of such work. It rests for longer than the last stretch held the event loop. One turn of the
 * loop would not do, since another run needs several to get through a step.
 */
export async function giveWay(): Promise<void> {
  for (endStretchIfLong(); performance.now() < restUntilMs; endStretchIfLong())
    await sleep(restUntilMs - performance.now());
  if (startedAtMs !== undefined) return;
  startedAtMs = performance.now();
  setImmediate(() => {
    endStretchIfLong();
    startedAtMs = undefined;
  });
}
