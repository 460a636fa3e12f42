import type { Log } from '../../../base/log.ts';

const SLOWDOWN = 4;
const RECENT_CALLS = 5;
const LEAST_BASELINE_CALLS = 20;
const BASELINE_CALLS = 200;
/** Below this, a fourfold time is noise that nobody feels. */
const LEAST_SLOW_MS = 250;
const FLOOD = { leastPerMinute: 30, timesUsual: 3 };
const MINUTE_MS = 60_000;
const USUAL_MINUTES = 60;

class ToolHistory {
  recentMs: number[] = [];
  baselineMs = 0;
  baselineCalls = 0;
  isSlow = false;
  /** Calls by minute, for the last hour. */
  calls = new Map<number, number>();
}

/** Alerts when a tool has become four times as slow as it usually is in this process, and then looks for a flood. */
export class LatencyWatch {
  readonly #log: Log;
  readonly #tools = new Map<string, ToolHistory>();

  constructor(log: Log) {
    this.#log = log;
  }

  note(tool: string, tookMs: number, nowMs: number): void {
    let history = this.#tools.get(tool);
    if (!history) this.#tools.set(tool, (history = new ToolHistory()));
    const { recentMs, calls } = history;
    const minute = Math.floor(nowMs / MINUTE_MS);
    if (!calls.has(minute)) for (const old of calls.keys()) if (old < minute - USUAL_MINUTES) calls.delete(old);
    calls.set(minute, (calls.get(minute) ?? 0) + 1);

    // A call joins the baseline when it stops being recent. So a lasting change slowly becomes the usual.
    const agedMs = recentMs.push(tookMs) > RECENT_CALLS ? recentMs.shift() : undefined;
    if (agedMs !== undefined)
      history.baselineMs += (agedMs - history.baselineMs) / Math.min(++history.baselineCalls, BASELINE_CALLS);
    if (history.baselineCalls < LEAST_BASELINE_CALLS) return;

    const slowMs = Math.max(SLOWDOWN * history.baselineMs, LEAST_SLOW_MS);
    const wasSlow = history.isSlow;
    history.isSlow = recentMs.reduce((slow, ms) => slow + Number(ms >= slowMs), 0) > RECENT_CALLS / 2;
    if (history.isSlow && !wasSlow) this.#alert(tool, history, minute);
  }

  #alert(subject: string, { recentMs, baselineMs, calls }: ToolHistory, minute: number): void {
    const [nowMs, usualMs] = [
      Math.round(recentMs.toSorted((a, b) => a - b)[RECENT_CALLS >> 1] ?? 0),
      Math.round(baselineMs),
    ];
    const perMinute = Math.max(calls.get(minute) ?? 0, calls.get(minute - 1) ?? 0);
    const earlier = [...calls].filter(([at]) => at < minute - 1);
    const minutes = Math.max(1, minute - 1 - (earlier[0]?.[0] ?? minute));
    const usualPerMinute = Math.round(earlier.reduce((sum, [, count]) => sum + count, 0) / minutes);
    const report = { nowMs, usualMs, perMinute, usualPerMinute };
    const alert = { level: 'warn', alert: true, subject, report } as const;
    this.#log({ ...alert, code: 'tool_slow', message: `${subject} takes ${nowMs} ms, and usually ${usualMs} ms.` });
    // A new node does not know yet what is usual.
    if (earlier.length === 0 || perMinute < Math.max(FLOOD.leastPerMinute, FLOOD.timesUsual * usualPerMinute)) return;
    const message = `${subject} is slow and was called ${perMinute} times in a minute, against a usual ${usualPerMinute}.`;
    this.#log({ ...alert, code: 'tool_flooded', message });
  }
}
