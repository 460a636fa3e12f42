// A pattern from a config or a schema meets text from a user or a model, and may backtrack on it for years.
import { createContext, Script } from 'node:vm';
import { LongreinError } from './errors.ts';

const LONGEST_MATCH_MS = 2000;
export const LONGEST_QUICK_TEXT = 256;
export const REPEATED_GROUP = /\)[*+{]/;

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/** Stops `work` that takes too long, which no timer could. It costs about as much as starting a thread. */
export function inTime<T>(what: string, work: () => T): T {
  const { script, context } = (runner ??= { script: new Script('work()'), context: createContext({}) });
  try {
    return script.runInContext(Object.assign(context, { work }), { timeout: LONGEST_MATCH_MS }) as T;
  } catch (error) {
    if (Reflect.get(Object(error), 'code') !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    const hint = 'Send less, or rewrite patterns so that they repeat no group that itself repeats, as (a+)+ does.';
    throw new LongreinError('check_too_slow', `${what} took over ${LONGEST_MATCH_MS / 1000} s.`, hint);
  } finally {
    context.work = undefined;
  }
}

/** Runs `work`, which matches `pattern` against `text`. A simple pattern on a short text needs no watching. */
export const matching = <T>(pattern: RegExp, text: string, work: () => T): T =>
  text.length <= LONGEST_QUICK_TEXT && !REPEATED_GROUP.test(pattern.source)
    ? work()
    : inTime(`Matching ${String(pattern).slice(0, 100)}`, work);
