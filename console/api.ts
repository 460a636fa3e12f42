// The public HTTP API. Paths are relative to the page, which is served at the API's root.
import { useState } from 'react';
import useSWR from 'swr';

const TOKEN = 'longrein.token';

export class ApiError extends Error {
  readonly status: number;
  readonly hint?: string;

  constructor(status: number, { detail, hint }: { detail?: string; hint?: string }) {
    super(detail ?? `HTTP ${status}`);
    [this.status, this.hint] = [status, hint];
  }
}

export const keepToken = (token: string): void => localStorage.setItem(TOKEN, token);
export const dropToken = (): void => localStorage.removeItem(TOKEN);

export async function request(path: string, method = 'GET', body?: unknown, headers = {}): Promise<Response> {
  const token = localStorage.getItem(TOKEN);
  const response = await fetch(path, {
    method,
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...headers },
    ...(body !== undefined && { body: JSON.stringify(body) }),
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response;
}

export async function send<T>(path: string, method?: string, body?: unknown): Promise<T> {
  const response = await request(path, method, body);
  return response.status === 204 ? (undefined as T) : response.json();
}

/** A path whose values are encoded. */
export const at = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Leaves out what is empty. */
export const withQuery = (path: string, query: Record<string, string | undefined>): string =>
  `${path}?${new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []))).toString()}`;

export const useApi = <T>(path: string | null, refreshInterval = 0) =>
  useSWR<T, Error>(path, (key: string) => send<T>(key), {
    refreshInterval,
    revalidateOnFocus: refreshInterval > 0,
    shouldRetryOnError: refreshInterval > 0,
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
