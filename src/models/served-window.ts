// A local server's window is chosen when it starts, so only the server knows it.
import type { Clock } from '../base/clock.ts';
import { codeOf } from '../base/errors.ts';
import { type HttpEndpoint, urlOf } from './endpoint.ts';
import { fetchJson } from './fetch-json.ts';
import type { Route } from './route.ts';
import { VENDORS } from './vendors.ts';

const KNOWN_FOR_MS = 60_000;
const UNKNOWN_FOR_MS = 5000;
const QUICK_REPLY_MS = 3000;
// Ollama's own limit. A cold load happens here, so it does not count against the model's `idleTimeout`.
const COLD_LOAD_MS = 300_000;

/** `path` is from the server's root. */
type Ask = <Reply>(path: string, body?: object) => Promise<Partial<Reply> | undefined>;

type OllamaModel = { name: string; context_length?: number };

/** A cloud model is never loaded here, and is served with its whole window. */
async function cloudWindow(ask: Ask, model: string): Promise<number | undefined> {
  const info = (await ask<{ model_info: Record<string, unknown> }>('/api/show', { model }))?.model_info ?? {};
  const window = Object.entries(info).find(([key]) => /^[^.]*\.context_length$/.test(key))?.[1];
  return typeof window === 'number' ? window : undefined;
}

const isOllamaCloud = ({ provider, model, baseUrl }: HttpEndpoint): boolean =>
  provider === 'ollama' && (/[:-]cloud$/i.test(model) || new URL(baseUrl).hostname === 'ollama.com');

async function ollamaWindow(ask: Ask, model: string, configured: number | undefined): Promise<number> {
  const names = new Set([model, `${model}:latest`].map((name) => name.toLowerCase()));
  const isIt = ({ name }: OllamaModel): boolean => names.has(name.toLowerCase());
  const listLoaded = async (): Promise<OllamaModel[] | undefined> =>
    (await ask<{ models: OllamaModel[] }>('/api/ps'))?.models;
  let loaded = await listLoaded().catch((error: unknown) => {
    if (codeOf(error) === 'model_unreachable') throw error;
    // A proxy may pass on only the chat.
    return undefined;
  });
  // A request with no prompt only loads the model.
  if (loaded && !loaded.some(isIt)) loaded = await ask('/api/generate', { model, stream: false }).then(listLoaded);
  // It never says "too long", so where it does not tell its window, its smallest default must hold.
  return loaded?.find(isIt)?.context_length ?? configured ?? VENDORS.ollama.usualWindow;
}

const READERS: Record<string, (ask: Ask, model: string, configured?: number) => Promise<number | undefined>> = {
  ollama: ollamaWindow,
  llamacpp: async (ask) =>
    (await ask<{ default_generation_settings: { n_ctx?: number } }>('/props'))?.default_generation_settings?.n_ctx,
  vllm: async (ask, model) =>
    (await ask<{ data: { id: string; max_model_len?: number }[] }>('/v1/models'))?.data?.find(({ id }) => id === model)
      ?.max_model_len,
};

/** Makes a route follow its server's window. A `configured` one can only lower it. */
export function followServedWindow(route: Route, endpoint: HttpEndpoint, clock: Clock, configured?: number): void {
  const read: (typeof READERS)[string] | undefined = isOllamaCloud(endpoint) ? cloudWindow : READERS[endpoint.provider];
  if (!read) return;
  const root = { ...endpoint, baseUrl: endpoint.baseUrl.replace(/\/v1\/?(?=\?|$)/, '') };
  const ask = ((path, body) =>
    fetchJson({ ...root, idleTimeoutMs: body ? COLD_LOAD_MS : QUICK_REPLY_MS }, urlOf(root, path), {
      body,
      clock,
    })) as Ask;
  let dueAtMs = -Infinity;
  let lookUp: Promise<void> | undefined;

  function note(window: number | undefined): void {
    lookUp = undefined;
    dueAtMs = clock.nowMs() + (window ? KNOWN_FOR_MS : UNKNOWN_FOR_MS);
    if (window) Object.assign(route, { contextWindow: Math.min(window, configured ?? window), windowIsAssumed: false });
  }
  // A server that does not answer is reported by the request that follows.
  route.lookUpWindow = () =>
    clock.nowMs() < dueAtMs
      ? undefined
      : (lookUp ??= read(ask, endpoint.model, configured).then(note, () => note(undefined)));
}
