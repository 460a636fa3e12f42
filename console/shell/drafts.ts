// What a person has typed outlasts navigation and a reload, in this tab only, and goes at sign-out.
import { useMemo, useSyncExternalStore } from 'react';
import { useMe } from './me.ts';

const listeners = new Set<() => void>();

function subscribe(changed: () => void) {
  listeners.add(changed);
  return () => listeners.delete(changed);
}

/** Like `useState`, for a JSON value under a name. Setting `undefined` drops the draft. */
export function useDraft<T>(name: string, initial: T): [T, (value: T | undefined) => void] {
  const { tenant, id } = useMe();
  const key = `longrein.draft.${JSON.stringify([tenant, id, name])}`;
  const stored = useSyncExternalStore(subscribe, () => sessionStorage.getItem(key));
  const draft = useMemo(() => (stored === null ? undefined : (JSON.parse(stored) as T)), [stored]);

  function setDraft(value: T | undefined): void {
    if (value === undefined) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
    for (const changed of listeners) changed();
  }
  return [draft === undefined ? initial : draft, setDraft];
}
