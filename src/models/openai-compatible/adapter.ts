import type { Clock } from '../../base/clock.ts';
import { headersOf, type HttpEndpoint, urlOf } from '../endpoint.ts';
import { newDispatcher } from '../http.ts';
import type { Model } from '../model.ts';
import { ReplyReader } from '../wire/reply.ts';
import { chatReading } from './reading.ts';
import { RequestWriter } from './request.ts';

/** A streaming Chat Completions client. */
export async function openAiCompatible(endpoint: HttpEndpoint, clock: Clock): Promise<Model> {
  const http = await newDispatcher();
  const { origin, pathname, search } = urlOf(endpoint, '/chat/completions');
  const path = pathname + search;
  const headers = Object.entries(headersOf(endpoint)).flat();
  const requests = new RequestWriter(endpoint);

  return {
    generate(request, call) {
      const body = requests.write(request);
      const reader = new ReplyReader(endpoint, call, (listener) => chatReading(endpoint, clock, request, listener));
      http.dispatch({ origin, path, method: 'POST', headers, body }, reader);
      return reader.answer;
    },
    close: () => http.destroy(),
  };
}
