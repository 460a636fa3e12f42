// The one HTTP setup of every model and embedder.
import type { Dispatcher } from 'undici';
import { lazily } from '../base/lazy.ts';

/** Node does not tell the setting. A flag overrides NODE_OPTIONS, which overrides the variable. */
export function usesEnvProxy({ env, execArgv }: Pick<NodeJS.Process, 'env' | 'execArgv'> = process): boolean {
  const flags = [...(env.NODE_OPTIONS?.split(/[\s"]+/) ?? []), ...execArgv];
  const flag = flags.findLast((each) => /^--(no[-_])?use[-_]env[-_]proxy$/.test(each));
  return flag ? !flag.startsWith('--no') : env.NODE_USE_ENV_PROXY === '1';
}

/** It has no limit on silence, since `idleTimeout` is that. */
export async function newDispatcher(): Promise<Dispatcher> {
  // The package's main entry adds 45 ms to a start, and would set the dispatcher of the whole process.
  const { default: Agent } = await (usesEnvProxy()
    ? import('undici/lib/dispatcher/env-http-proxy-agent.js')
    : import('undici/lib/dispatcher/agent.js'));
  return new Agent({ headersTimeout: 0, bodyTimeout: 0 });
}

// Node's `fetch` speaks the first version of the dispatchers' interface.
const fetchDispatcher = lazily(async () => {
  const { default: Wrapper } = await import('undici/lib/dispatcher/dispatcher1-wrapper.js');
  return new Wrapper(await newDispatcher());
});

/** `fetch`, which by itself gives up after five minutes of silence. */
export const modelFetch: typeof fetch = async (url, init) =>
  fetch(url, { ...init, dispatcher: await fetchDispatcher() } as unknown as RequestInit);
