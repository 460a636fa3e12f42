// What an MCP server's answer, or the lack of one, means for a call.
import { unescape } from 'node:querystring';
import { isDeepStrictEqual } from 'node:util';
import {
  type CallToolResult,
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import type { Artifacts, NewArtifact } from '../../../base/artifact.ts';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { findRounded, isRecord, parseExactly, parseJson, toJson } from '../../../base/json.ts';
import type { Effect } from '../../tool.ts';
import { ANY_BYTES, keepFiles } from '../http/files.ts';
import { neverSent, reasonOf } from '../http/network.ts';
import { blank } from '../http/secrets.ts';
import { structuredOf } from './numbers.ts';

/** JSON-RPC's codes for a request that was unreadable, of an unknown method, or with wrong parameters. */
const REFUSALS = new Set([-32_700, -32_600, -32_601, -32_602]);
/** The official SDKs also say "wrong parameters" of a result that they cannot send, when the tool has run. */
const OF_THE_RESULT = /result|output|response|structured/i;
/** A server passes on any throw as an error result, also when its own request to a third party got no verdict. */
const NO_VERDICT =
  /time.?out|timed.?out|deadline|ECONNRESET|hang up|fetch failed|connection (reset|closed|lost|aborted)|\b50[0234]\b/i;

export const statusOf = (error: unknown): number =>
  error instanceof SdkHttpError ? error.status : error instanceof InsufficientScopeError ? 403 : 0;

/** The request was turned away unread, since the server no longer knows this connection. */
export const isStale = (error: unknown): boolean =>
  [400, 404].includes(statusOf(error)) || (error instanceof SdkError && error.code === SdkErrorCode.NotConnected);

export function failureOf(error: unknown, effect: Effect, secrets: readonly string[]): Error {
  if (error instanceof ToolError) return error;
  const status = statusOf(error);
  const message = blank(
    `The MCP server failed${status ? ` with ${status}` : ''}: ${messageOf(reasonOf(error))}`,
    secrets,
  );
  if (error instanceof ProtocolError && REFUSALS.has(error.code) && !OF_THE_RESULT.test(message))
    return new ToolError(message);
  if (status >= 400 && status < 500) return new ToolError(message, { retryable: status === 408 || status === 429 });
  if (effect !== 'read' && !neverSent(error) && !isStale(error)) return new Error(message);
  return new ToolError(message, { retryable: !(error instanceof ProtocolError) });
}

export function valueOf(
  result: CallToolResult,
  errorsAreUnknown: (text: string) => boolean,
  secrets: readonly string[],
  artifacts: Artifacts,
): unknown {
  const texts: string[] = [];
  const files: Required<NewArtifact>[] = [];
  const bodies: string[] = [];
  function addFile(base64: string, mediaType = ANY_BYTES, uri = ''): void {
    const name = /[^/\\:]+\.\w+$/.exec(unescape(uri).slice(-200))?.[0] ?? `file-${files.length + 1}`;
    bodies.push(base64);
    files.push({ name, mediaType, data: Buffer.from(base64, 'base64') });
  }
  for (const part of result.content) {
    if (part.type === 'text') texts.push(part.text);
    else if (part.type === 'resource_link')
      texts.push(`${part.name}: ${part.uri}${part.description ? ` (${part.description})` : ''}`);
    else if (part.type !== 'resource') addFile(part.data, part.mimeType);
    else if ('text' in part.resource) texts.push(part.resource.text);
    else addFile(part.resource.blob, part.resource.mimeType, part.resource.uri);
  }
  const text = blank(texts.join('\n'), secrets);
  const structured = result.structuredContent === undefined ? undefined : blank(toJson(structuredOf(result)), secrets);
  if (result.isError) {
    const message = text || (structured ?? 'The MCP server reported an error.');
    throw errorsAreUnknown(message) ? new Error(message) : new ToolError(message);
  }
  // With a file, the structured form tends to hold its bytes once more.
  const rest = bodies.filter(Boolean).reduce((json, body) => json?.replaceAll(body, '(see files)'), structured);
  if (files.length > 0) return keepFiles(artifacts, { text, ...(rest && { structured: parseExactly(rest) }) }, files);
  if (structured === undefined) return text;
  const copy = texts.find((each) => isDeepStrictEqual(parseJson(each), result.structuredContent));
  // A server in JavaScript may itself have rounded a number, which the copy in the text still holds whole.
  const value = parseExactly(copy && findRounded(copy) ? blank(copy, secrets) : structured);
  const more = texts.filter((each) => each !== copy && !repeats(each, result.structuredContent));
  if (value === undefined) return text;
  return more.length > 0 ? { text: blank(more.join('\n'), secrets), structured: value } : value;
}

/** The SDKs also wrap a plain result in one field, and give each item of a list as a text of its own. */
function repeats(text: string, structured: unknown): boolean {
  const parsed = parseJson(text);
  const fields = isRecord(structured) ? Object.values(structured) : [structured];
  return text === '' || [...fields, ...fields.flat()].some((each) => each === text || isDeepStrictEqual(each, parsed));
}

/** The SDKs make an error result of whatever a tool throws, midway too, so by itself it says nothing of a write. */
export function hadNoEffect(tool: string, result: CallToolResult, text: string, isBelieved: boolean): boolean {
  if (result._meta?.['longrein/noEffect'] === true) return true;
  const refusal = `Input validation error: Invalid arguments for tool ${tool}:`;
  return text.replace(/^MCP error -32602: /, '').startsWith(refusal) || (isBelieved && !NO_VERDICT.test(text));
}
