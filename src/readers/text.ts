// Bytes as text, in the encoding that they declare. None is ever guessed.
import { MIMEType } from 'node:util';
import { Unreadable } from './document.ts';

const BYTE_ORDER_MARKS: Record<string, string> = { efbb: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
const XML_DECLARATION = /^<\?xml[^>]*\sencoding=["']([\w.:-]+)/;

export function parseMediaType(mediaType: string): { essence: string; charset?: string } {
  try {
    const { essence, params } = new MIMEType(mediaType);
    return { essence, charset: params.get('charset') ?? undefined };
  } catch {
    return { essence: 'application/octet-stream' };
  }
}

export async function declaredEncoding(data: Uint8Array, charset: string | undefined, isHtml: boolean) {
  const start = Buffer.from(data.subarray(0, 200));
  const declared =
    BYTE_ORDER_MARKS[start.toString('hex', 0, 2)] ?? charset ?? XML_DECLARATION.exec(start.toString('latin1'))?.[1];
  if (declared || !isHtml) return declared;
  const { default: readMetaCharset } = await import('html-encoding-sniffer');
  return readMetaCharset(data, { defaultEncoding: '' }) || undefined;
}

/** Nothing if the bytes are not text in that encoding. */
export function decode(data: Uint8Array, encoding: string): string | undefined {
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(data);
    return text.includes('\0') ? undefined : text;
  } catch (error) {
    if (!(error instanceof RangeError)) return undefined;
    throw new Unreadable(`"${encoding.slice(0, 40)}" is no known encoding`, 'Use a name such as gbk or windows-1252.');
  }
}
