// What keeps a desk up to date. A hidden tab holds no connection, since a browser has few for each server.
import { useEffect, useEffectEvent, useState, useSyncExternalStore } from 'react';
import type { Case, CaseName } from '../../src/app/console/desk/case.ts';
import type { Pulse, Watch } from '../../src/app/console/desk/watch.ts';
import { readHistory } from '../../src/client/history.ts';
import type { Following, SessionEvent } from '../../src/kernel/runtime/talk/stream.ts';
import { ApiError, client } from '../api.ts';

const RETRY_MS = 2000;
/** Keeps a busy queue from using up the person's rate of requests. */
const LEAST_PAUSE_MS = 250;
const tab = crypto.getRandomValues(new Uint32Array(2)).join('-');

export const readCase = (name: CaseName) => client.request<Case>('POST', '/desk/case', { body: name });

function onVisibility(changed: () => void) {
  document.addEventListener('visibilitychange', changed);
  return () => document.removeEventListener('visibilitychange', changed);
}

const isRefusal = (error: unknown): boolean => error instanceof ApiError && [400, 403, 404].includes(error.status);

/** Repeats `step` while the tab is visible, and starts again when `key` changes. Returns its last failure. */
function useRepeated(key: string | false, step: (signal: AbortSignal) => Promise<void>): Error | undefined {
  const isVisible = useSyncExternalStore(onVisibility, () => !document.hidden);
  const [error, setError] = useState<Error>();
  const takeStep = useEffectEvent(step);
  useEffect(() => {
    const stop = new AbortController();
    const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
    async function repeat(): Promise<void> {
      while (!stop.signal.aborted) {
        const cleared = setTimeout(() => setError(undefined), RETRY_MS / 2);
        try {
          await Promise.all([takeStep(stop.signal), pause(LEAST_PAUSE_MS)]);
        } catch (failure) {
          clearTimeout(cleared);
          if (stop.signal.aborted) return;
          setError(failure as Error);
          if (isRefusal(failure)) return;
          await pause(RETRY_MS);
        }
      }
    }
    if (isVisible && key !== false) void repeat();
    return () => stop.abort();
  }, [key, isVisible]);
  return error;
}

export function usePulse(watch: Pick<Watch, 'queue' | 'held' | 'case'>): { pulse?: Pulse; isCutOff: boolean } {
  const key = JSON.stringify(watch);
  const [last, setLast] = useState<{ key: string; pulse: Pulse }>();
  const error = useRepeated(key, async (signal) => {
    const body = { ...watch, tab, seen: last?.key === key ? last.pulse.stamp : undefined };
    setLast({ key, pulse: await client.request<Pulse>('POST', '/desk/watch', { body, signal }) });
  });
  return { pulse: last?.pulse, isCutOff: error !== undefined && !isRefusal(error) };
}

/** The caller is keyed by the conversation. Without `mayRead` it stays empty. */
export function useTranscript(user: string, session: string, mayRead: boolean) {
  const [{ events, hasOlder }, setShown] = useState({ events: [] as SessionEvent[], hasOlder: false });
  const read = (options: Following) => client.sessions.events(session, { ...options, user });
  async function follow(signal: AbortSignal): Promise<void> {
    const known = events.length > 0 ? { events, hasOlder } : await readHistory(read, { signal });
    if (signal.aborted) return;
    if (events.length === 0) setShown(known);
    for await (const event of read({ after: known.events.at(-1)?.cursor, signal }))
      if (!signal.aborted) setShown((shown) => ({ ...shown, events: [...shown.events, event] }));
  }
  async function showOlder(): Promise<void> {
    const page = await readHistory(read, { before: events[0]?.cursor });
    setShown((shown) => ({ ...page, events: [...page.events, ...shown.events] }));
  }
  return { events, hasOlder, showOlder, error: useRepeated(mayRead && session, follow) };
}
