// What a host and the harness say to each other, in any language: on each line JSON, a tab, and a file in base64.
// A host reads descriptor 3 and writes descriptor 4, which leaves the usual streams to the tool.
import type { Readable } from 'node:stream';

export type CallFields = { user: unknown; runId: string; session: string; idempotencyKey: string; deadlineMs: number };

/** `execFilter` is a seccomp program in base64, to be installed before any of the tool's code runs. */
export type Load = {
  type: 'load';
  path: string;
  export: string;
  execFilter?: string;
  detours: readonly { from: string; host: string; port: number }[];
};

export type ToHost =
  | Load
  | { type: 'call'; args: unknown; call: CallFields }
  | { type: 'answer'; artifact?: object; error?: string };

/** A host has one `put` or `get` of an artifact open at a time. */
export type FromHost =
  | { type: 'loaded'; value?: unknown }
  /** At any time. `lines` names those of the tool that allocated most. */
  | { type: 'memory'; peakBytes: number; lines?: string }
  | { type: 'put'; name: string; mediaType?: string; isText: boolean }
  | { type: 'get'; id: string }
  | { type: 'returned'; value?: unknown; cpuMs: number }
  | { type: 'threw'; message: string; noEffect: boolean; retryable: boolean; trace?: string; cpuMs: number };

export const lineOf = (json: string, file?: Uint8Array): string =>
  `${json}\t${file ? Buffer.from(file).toString('base64') : ''}\n`;

/** Destroys the stream with an error if a line grows past `mostChars`. */
export function readLines(from: Readable, mostChars: number, onLine: (json: string, base64: string) => void): void {
  let unread = '';
  from.setEncoding('utf8').on('data', (chunk: string) => {
    const pieces = chunk.split('\n');
    const rest = pieces.pop() ?? '';
    for (const piece of pieces) {
      const [json = '', base64 = ''] = (unread + piece).split('\t', 2);
      unread = '';
      onLine(json, base64);
    }
    unread += rest;
    if (unread.length > mostChars) from.destroy(new RangeError('The line is too long.'));
  });
}
