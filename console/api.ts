// The public HTTP API, through `longrein/client`.
import { useState } from 'react';
import useSWR, { type SWRConfiguration } from 'swr';
import { ApiError, createClient } from '../src/client/index.ts';

export { ApiError };

const TOKEN = 'longrein.token';

const storedToken = (): string => localStorage.getItem(TOKEN)?.replaceAll(/[^!-~]/g, '') ?? '';
export const keepToken = (token: string): void => localStorage.setItem(TOKEN, token);

/** Nothing of this person's stays for the next one: drafts are in the session's storage, and the rest in memory. */
export function signOut(): void {
  localStorage.removeItem(TOKEN);
  sessionStorage.clear();
  history.replaceState(null, '', location.pathname);
  location.reload();
}

// Another tab has signed out, or in as somebody else.
addEventListener('storage', ({ key }) => key === TOKEN && (sessionStorage.clear(), location.reload()));

/** For signing in, which a stored token must not get in the way of. */
export const clientWith = (token = '') => createClient({ url: '.', token, retries: 1 });

/** The page is served at the API's root. A person is waiting, so a failure shows soon. */
export const client = createClient({ url: '.', token: storedToken, retries: 1 });

/** A path whose values are encoded. */
export const at = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** A form's values, less the empty ones. The server checks them. */
export const filled = (values: Record<string, string | undefined>): object =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value));

/** What failed because the server was away is asked again until it is back. A refusal stays. */
export const RETRYING: SWRConfiguration = {
  onErrorRetry(error, _key, _config, again) {
    const isRefusal = error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;
    if (!isRefusal) setTimeout(() => void again({ dedupe: true }), 3000);
  },
};

/** What a method of the client gives for these arguments. With `null`, nothing is asked. */
export const useApi = <Args extends unknown[], T>(
  method: (...args: Args) => Promise<T>,
  args: NoInfer<Args> | null,
  refreshInterval = 0,
) =>
  useSWR<T, Error>(args && [method, ...args], () => method(...args!), {
    refreshInterval,
    revalidateOnFocus: refreshInterval > 0,
    ...RETRYING,
    dedupingInterval: 200,
  });

/** Something that a person sets off: whether it is under way, and why it failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: Error) => setState({ isBusy: false, error }),
    );
  }
  return { ...state, run };
}

export function save(content: Blob | string, name: string): void {
  // With its own type, a file that was opened rather than saved could run as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function toDataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener('load', () => resolve(reader.result as string));
    reader.addEventListener('error', () => reject(reader.error));
    reader.readAsDataURL(blob);
  });
}
