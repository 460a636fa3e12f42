// The MCP client rounds long numbers as it parses, and checks a result against its schema, where a string would fail.
// So the structured result stays as it is, and an exact copy travels beside it.
import { randomUUID } from 'node:crypto';
import type { CallToolResult } from '@modelcontextprotocol/client';
import type { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { findRounded, isRecord, parseExactly, parseJson } from '../../../base/json.ts';

const EXACT = `longrein/${randomUUID()}`;

const resultIn = (message: unknown): Record<string, unknown> | undefined =>
  isRecord(message) && isRecord(message.result) ? message.result : undefined;

export function addExactCopy(json: string): string {
  if (!json.includes('"structuredContent"') || !findRounded(json)) return json;
  const message = parseJson(json);
  const result = resultIn(message);
  if (!result) return json;
  result._meta = { ...(result._meta as object), [EXACT]: resultIn(parseExactly(json))?.structuredContent };
  // Infinity would be written as null, which is no number to the schema.
  return JSON.stringify(message, (_key, value: unknown) =>
    typeof value === 'number' && !Number.isFinite(value) ? Math.sign(value) * Number.MAX_VALUE : value,
  );
}

export const structuredOf = (result: CallToolResult): unknown => result._meta?.[EXACT] ?? result.structuredContent;

/** The transport has no public way to its server's output, so this stands before its private buffer. */
export function addExactCopies(transport: StdioClientTransport, mostBytes: number): void {
  const buffer = Reflect.get(transport, '_readBuffer') as { append(chunk: Buffer): void };
  const append = buffer.append.bind(buffer);
  let [held, bytes] = [[] as Buffer[], 0];
  buffer.append = (chunk) => {
    for (let from = 0, to = 0; from < chunk.length; from = to) {
      const lineEnd = chunk.indexOf('\n', from) + 1;
      to = lineEnd || chunk.length;
      if ((bytes += to - from) > mostBytes) throw new Error(`The answer is over ${mostBytes / 2 ** 20} MB.`);
      held.push(chunk.subarray(from, to));
      if (!lineEnd) return;
      const line = Buffer.concat(held).toString().trimEnd();
      [held, bytes] = [[], 0];
      append(Buffer.from(`${addExactCopy(line)}\n`));
    }
  };
}
