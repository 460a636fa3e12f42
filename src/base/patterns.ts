// A pattern from a config or a schema meets text from a user or a model, and may backtrack on it for years.
import { createContext, Script } from 'node:vm';
import { LongreinError } from './errors.ts';

const LONGEST_MATCH_MS = 2000;
export const LONGEST_QUICK_TEXT = 256;
const MOST_QUICK_WAYS = 4 * LONGEST_QUICK_TEXT ** 2;

/** Whether the ways in which a pattern can split a short text are too few to take long. It errs towards "no". */
export function isQuickPattern(source: string): boolean {
  const bare = source.replaceAll(/\\.|\[(?:\\.|[^\]\\])*\]/gs, 'x').replaceAll('(?', '(');
  if (/\)[*+{]/.test(bare)) return false;
  let ways = 1;
  for (const [choice, least, most] of bare.matchAll(/[*+?|]|\{(\d+),(\d*)\}/g)) {
    const repeats = most ? Math.min(Number(most) - Number(least) + 1, LONGEST_QUICK_TEXT) : LONGEST_QUICK_TEXT;
    ways *= '?|'.includes(choice) ? 2 : repeats;
  }
  return ways <= MOST_QUICK_WAYS;
}

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/** Stops `work` that takes too long, which no timer could. It costs about as much as starting a thread. */
export function inTime<T>(what: string, work: () => T): T {
  const { script, context } = (runner ??= { script: new Script('work()'), context: createContext({}) });
  try {
    return script.runInContext(Object.assign(context, { work }), { timeout: LONGEST_MATCH_MS }) as T;
  } catch (error) {
    if (Reflect.get(Object(error), 'code') !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    const hint = 'Send less, or rewrite patterns so that no two repeats can match the same text, as in (a+)+.';
    throw new LongreinError('check_too_slow', `${what} took over ${LONGEST_MATCH_MS / 1000} s.`, hint);
  } finally {
    context.work = undefined;
  }
}

/** Runs `work`, which matches `pattern` against `text`. A simple pattern on a short text needs no watching. */
export const matching = <T>(pattern: RegExp, text: string, work: () => T): T =>
  text.length <= LONGEST_QUICK_TEXT && isQuickPattern(pattern.source)
    ? work()
    : inTime(`Matching ${String(pattern).slice(0, 100)}`, work);
