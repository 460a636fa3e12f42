import { LongreinError } from './errors.ts';

/** A file's text, without a byte-order mark and with \n as its line end. Another encoding is refused, not garbled. */
export function decodeText(bytes: Uint8Array, shownAs: string, code: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replaceAll(/\r\n?/g, '\n');
  } catch (cause) {
    const hint = 'Save it as UTF-8. In Excel, that is "CSV UTF-8".';
    throw new LongreinError(code, `${shownAs} is not UTF-8 text.`, hint, { cause });
  }
}
