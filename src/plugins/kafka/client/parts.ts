// A value that the broker would refuse goes in parts. Their `part` header is `DIGEST:OFFSET:TOTAL`, in bytes.
import { hash } from 'node:crypto';

export type Message = { key: string; value: Buffer; headers: { id: string; part?: string } };

export function inParts(message: Message, mostBytes: number): Message[] {
  const { value, headers } = message;
  if (value.length <= mostBytes) return [message];
  const digest = hash('sha256', value).slice(0, 32);
  return Array.from({ length: Math.ceil(value.length / mostBytes) }, (_, n) => ({
    ...message,
    value: value.subarray(n * mostBytes, (n + 1) * mostBytes),
    headers: { ...headers, part: `${digest}:${n * mostBytes}:${value.length}` },
  }));
}

/** Parts may come twice, in other sizes, and between those of other values. Each sender goes from the first to the last. */
export class PartJoiner {
  readonly #begun = new Map<string, { pieces: Buffer[]; bytes: number }>();

  /** Returns the value once it is whole. */
  add({ value, headers: { part } }: Message): Buffer | undefined {
    if (part === undefined) return value;
    const [digest = '', offset, total] = part.split(':');
    const whole = this.#begun.get(digest) ?? { pieces: [], bytes: 0 };
    const known = whole.bytes - Number(offset);
    if (!(known >= 0)) return undefined;
    whole.pieces.push(value.subarray(known));
    whole.bytes += Math.max(0, value.length - known);
    this.#begun.set(digest, whole);
    if (whole.bytes < Number(total)) return undefined;
    this.#begun.delete(digest);
    return Buffer.concat(whole.pieces);
  }
}
