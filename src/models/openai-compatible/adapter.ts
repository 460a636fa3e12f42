import type { Dispatcher } from 'undici';
// The package's main entry also loads fetch, WebSocket and caches, which adds 45 ms to a start.
import Agent from 'undici/lib/dispatcher/agent.js';
import type { Clock } from '../../clock.ts';
import type { Model } from '../model.ts';
import { headersOf, type HttpEndpoint, urlOf } from '../endpoint.ts';
import { ReplyReader } from './reply.ts';
import { RequestWriter } from './request.ts';

/** A streaming Chat Completions client. */
export async function openAiCompatible(endpoint: HttpEndpoint, clock: Clock): Promise<Model> {
  const http: Dispatcher =
    process.env.NODE_USE_ENV_PROXY === '1' ? new (await import('undici')).EnvHttpProxyAgent() : new Agent();
  const { origin, pathname, search } = urlOf(endpoint, '/chat/completions');
  const path = pathname + search;
  const headers = Object.entries(headersOf(endpoint)).flat();
  const requests = new RequestWriter(endpoint);
  const idleMs = Number.isFinite(endpoint.idleTimeoutMs) ? endpoint.idleTimeoutMs : 0;

  return {
    generate(request, call) {
      const body = requests.write(request);
      const reader = new ReplyReader(endpoint, clock, request, call);
      http.dispatch(
        { origin, path, method: 'POST', headers, body, headersTimeout: idleMs, bodyTimeout: idleMs },
        reader,
      );
      return reader.answer;
    },
    close: () => http.destroy(),
  };
}
