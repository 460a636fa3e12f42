import { unescape } from 'node:querystring';
import type { Artifacts } from '../../../base/artifact.ts';
import { nestsDeeperThan, parseExactly } from '../../../base/json.ts';
import { declaredEncoding, decode, parseMediaType } from '../../../readers/text.ts';
import { ANY_BYTES, keepFiles } from './files.ts';
import { withPaging } from './paging.ts';
import { blank } from './secrets.ts';

const LONGEST_QUOTE = 2000;
const DEEPEST_JSON = 256;
const FILE_TYPES =
  /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|(x-)?protobuf|vnd\.(openxml|oasis)))/;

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

/** Nothing for bytes that are not text in the encoding that they declare. Some servers add a charset to any type. */
async function textOf({ headers }: Response, bytes: Uint8Array): Promise<string | undefined> {
  const { essence, charset } = parseMediaType(headers.get('content-type') ?? '');
  const encoding = await declaredEncoding(bytes, charset, essence === 'text/html');
  return decode(bytes, knownOrUtf8(encoding));
}

/** Servers name charsets that do not exist. */
function knownOrUtf8(label: string | undefined): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    return 'utf-8';
  }
}

/** The name of a download (RFC 6266), without its folder. */
function nameOf({ headers }: Response): string {
  // Many servers put UTF-8 in the header as it is, or percent-encode the plain form too.
  const header = Buffer.from(headers.get('content-disposition') ?? '', 'latin1').toString();
  const [, extended] = /filename\*\s*=\s*"?utf-8'[^']*'([^";]+)/i.exec(header) ?? [];
  const [, quoted, bare] = /filename\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^;]+))/i.exec(header) ?? [];
  const name = unescape(extended ?? quoted?.replaceAll('\\"', '"') ?? bare ?? '');
  return (
    name
      .split(/[/\\]/)
      .at(-1)
      ?.replaceAll(/\p{Cc}/gu, '')
      .trim()
      .slice(-200)
      .toWellFormed() || 'response'
  );
}

/** The start of an error's body, to follow "answered 404". */
export function quoteOf(response: Response, bytes: Uint8Array | undefined, secrets: readonly string[]): string {
  const encoding = knownOrUtf8(parseMediaType(response.headers.get('content-type') ?? '').charset);
  const text = blank(new TextDecoder(encoding).decode(bytes), secrets).trim().slice(0, LONGEST_QUOTE).toWellFormed();
  return text ? `: ${text}` : '.';
}

/** JSON as a value, text as text, and anything else as a file. */
export async function valueOf(
  response: Response,
  bytes: Uint8Array,
  secrets: readonly string[],
  artifacts: Artifacts,
): Promise<unknown> {
  const { status, headers } = response;
  if (bytes.length === 0) {
    const location = headers.get('location');
    return location ? { status, location: blank(location, secrets) } : { status };
  }
  const mediaType = essenceOf(headers.get('content-type'));
  const text = FILE_TYPES.test(mediaType) ? undefined : await textOf(response, bytes);
  if (text === undefined) {
    const file = { name: nameOf(response), mediaType: mediaType || ANY_BYTES, data: bytes };
    return keepFiles(artifacts, withPaging({ status }, headers, secrets) as object, [file]);
  }
  const shown = blank(text, secrets);
  const value = isJsonType(mediaType) && !nestsDeeperThan(shown, DEEPEST_JSON) ? parseExactly(shown) : undefined;
  return withPaging(value === undefined ? shown : value, headers, secrets);
}
