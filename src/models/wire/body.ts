import type { Message } from '../../base/messages/message.ts';

/** A request's bytes so far, with room to grow. */
type Body = { front: Buffer; bytes: Buffer; length: number; messages: number; last: Message | undefined };

/** A message's JSON with what parts it from the one before, or nothing if it cannot be written. */
export type WriteMessage = (message: Message, previous: Message | undefined) => string | undefined;

function extend(body: Body, text: string): number {
  const needed = body.length + Buffer.byteLength(text);
  if (needed > body.bytes.length) body.bytes = Buffer.concat([body.bytes.subarray(0, body.length)], 2 * needed);
  return body.length + body.bytes.write(text, body.length);
}

/**
 * The bodies of requests. A history only grows at its end, so its body does too: a step serialises and copies only
 * what it adds. A fresh buffer for each request would bring on a full garbage collection every 150 steps.
 */
export class Bodies {
  readonly #bodies = new WeakMap<readonly Message[], Body>();

  /** `front` is all that comes before the conversation. The bytes are good until the next request with the same array. */
  write(front: Buffer, messages: readonly Message[], writeMessage: WriteMessage, end: string): Buffer | undefined {
    let body = this.#bodies.get(messages);
    if (!body || body.last !== messages[body.messages - 1] || (body.front !== front && !body.front.equals(front))) {
      body = { front, bytes: front, length: front.length, messages: 0, last: undefined };
      this.#bodies.set(messages, body);
    }
    body.front = front;
    for (const message of messages.slice(body.messages)) {
      const json = writeMessage(message, body.last);
      if (json === undefined) return undefined;
      body.length = extend(body, json);
      body.messages++;
      body.last = message;
    }
    const length = extend(body, end);
    return body.bytes.subarray(0, length);
  }
}
