import { isUtf8 } from 'node:buffer';
import type { Artifacts } from '../../../base/artifact.ts';
import { nestsDeeperThan, parseExactly } from '../../../base/json.ts';
import { ANY_BYTES, keepFiles } from './files.ts';
import { blank } from './secrets.ts';

const LONGEST_QUOTE = 2000;
const DEEPEST_JSON = 256;
const FILE_TYPES = /^(image\/(?!svg)|audio\/|video\/|application\/pdf)/;

export const essenceOf = (contentType: string | null): string => contentType?.split(';')[0]?.trim().toLowerCase() ?? '';

export const isJsonType = (mediaType: string): boolean => /[/+]json$/.test(essenceOf(mediaType));

/** Returns nothing, and reads no further, once the unpacked body passes the cap. */
export async function readBody(response: Response, maxBytes: number): Promise<Uint8Array | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const charsetOf = ({ headers }: Response): string | undefined =>
  /charset="?([\w-]+)/i.exec(headers.get('content-type') ?? '')?.[1];

function decode(response: Response, bytes: Uint8Array | undefined): string {
  try {
    return new TextDecoder(charsetOf(response)).decode(bytes);
  } catch {
    // The server named a charset that does not exist.
    return new TextDecoder().decode(bytes);
  }
}

/** The start of an error's body, to follow "answered 404". */
export function quoteOf(response: Response, bytes: Uint8Array | undefined, secrets: readonly string[]): string {
  const text = blank(decode(response, bytes), secrets).trim().slice(0, LONGEST_QUOTE).toWellFormed();
  return text ? `: ${text}` : '.';
}

/** JSON as a value, text as text, and anything else as a file. */
export function valueOf(
  response: Response,
  bytes: Uint8Array,
  secrets: readonly string[],
  artifacts: Artifacts,
): unknown {
  const { status, headers } = response;
  if (bytes.length === 0) {
    const location = headers.get('location');
    return location ? { status, location: blank(location, secrets) } : { status };
  }
  const mediaType = essenceOf(headers.get('content-type'));
  const isText = mediaType.startsWith('text/') || isJsonType(mediaType) || charsetOf(response) || isUtf8(bytes);
  if (FILE_TYPES.test(mediaType) || !isText) {
    const name = /filename="?([^";/\\]+)/.exec(headers.get('content-disposition') ?? '')?.[1] ?? 'response';
    return keepFiles(artifacts, { status }, [{ name, mediaType: mediaType || ANY_BYTES, data: bytes }]);
  }
  const text = blank(decode(response, bytes), secrets);
  if (!isJsonType(mediaType) || nestsDeeperThan(text, DEEPEST_JSON)) return text;
  const value = parseExactly(text);
  return value === undefined ? text : value;
}
