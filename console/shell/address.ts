// The page and its filters are in the fragment, as in `#/runs?status=failed`, so Back, a reload and a link keep them.
import { useSyncExternalStore } from 'react';

function subscribe(changed: () => void) {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

const here = () => new URL(location.hash.slice(1) || '/', 'https://console');

function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', `#${to}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

export const useAddress = (): [string, typeof navigate] => [
  useSyncExternalStore(subscribe, () => here().pathname),
  navigate,
];
useAddress.hrefs = (href: string) => `#${href}`;

export const useQuery = (): string => useSyncExternalStore(subscribe, () => here().search.slice(1));

/** The page's filters and selections. Values are trimmed, and one that equals its default is left out. */
export function useFilters<Name extends string>(defaults: Record<Name, string>) {
  const query = new URLSearchParams(useQuery());
  const filters = { ...defaults };
  for (const name in defaults) filters[name] = query.get(name)?.trim() ?? defaults[name];

  function setFilters(changes: Partial<Record<Name, string>>, options?: { replace?: boolean }): void {
    const { pathname, searchParams } = here();
    for (const name in changes) {
      const value = changes[name]?.trim();
      if (value === undefined || value === defaults[name]) searchParams.delete(name);
      else searchParams.set(name, value);
    }
    navigate(searchParams.size > 0 ? `${pathname}?${searchParams}` : pathname, options);
  }
  return [filters, setFilters] as const;
}
