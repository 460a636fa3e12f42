import { HttpError } from './http-error.ts';

function tooLarge(limitBytes: number): HttpError {
  const hint = 'Send less, or raise `server.bodyBytes` in the config.';
  return new HttpError(413, 'body_too_large', `The body is over ${limitBytes} bytes.`, hint);
}

/** The body of a request or a response. One over the limit is refused before it has been read whole. */
export async function readBytes(request: Request | Response, limitBytes: number): Promise<ArrayBuffer | Uint8Array> {
  const length = request.headers.get('content-length');
  if (Number(length) > limitBytes) throw tooLarge(limitBytes);
  if (length !== null) return request.arrayBuffer();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (request.body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>) {
    if ((bytes += chunk.length) > limitBytes) throw tooLarge(limitBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
