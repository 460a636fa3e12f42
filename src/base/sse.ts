// Streamed responses. They pull, so nothing is made that the client has not made room for.
const HEARTBEAT_MS = 15_000;

export const EVENT_STREAM = 'text/event-stream';

export const wantsEvents = (request: Request): boolean =>
  request.headers.get('accept')?.includes(EVENT_STREAM) ?? false;

export const dataFrame = (data: unknown): string => `data: ${JSON.stringify(data)}\n\n`;

/** With `heartbeat`, that text is sent first and then in every long silence, so that proxies keep the connection. */
export function textStream(chunks: AsyncIterable<string>, heartbeat?: string): ReadableStream<Uint8Array> {
  const source = chunks[Symbol.asyncIterator]();
  let timer: NodeJS.Timeout | undefined;
  let [isAwaited, isCancelled] = [false, false];
  return new ReadableStream<Uint8Array>(
    {
      start(controller) {
        if (heartbeat) controller.enqueue(Buffer.from(heartbeat));
      },
      async pull(controller) {
        if (heartbeat)
          timer ??= setInterval(
            () => isAwaited && controller.desiredSize === 0 && controller.enqueue(Buffer.from(heartbeat)),
            HEARTBEAT_MS,
          ).unref();
        isAwaited = true;
        const next = await source.next().catch((error: unknown) => {
          clearInterval(timer);
          throw error;
        });
        isAwaited = false;
        if (isCancelled) return;
        if (!next.done) return controller.enqueue(Buffer.from(next.value));
        clearInterval(timer);
        controller.close();
      },
      cancel() {
        isCancelled = true;
        clearInterval(timer);
        source.return?.().catch(() => {});
      },
    },
    { highWaterMark: 0 },
  );
}

export const eventStream = (frames: AsyncIterable<string>, headers: Record<string, string> = {}): Response =>
  new Response(textStream(frames, ':\n\n'), {
    headers: {
      'content-type': EVENT_STREAM,
      // Compression and nginx would both hold events back.
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
      ...headers,
    },
  });

/** For the AI SDK's `useChat`. */
export const uiStream = (frames: AsyncIterable<string>, runId: string): Response =>
  eventStream(frames, { 'x-vercel-ai-ui-message-stream': 'v1', 'x-run-id': runId });
