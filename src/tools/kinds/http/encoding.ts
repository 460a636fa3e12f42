// How a value is written in each place of a request, so that it stays one value there.
import { ToolError } from '../../../base/errors.ts';
import { isRecord, toText } from '../../../base/json.ts';

export const percentEncode = (value: unknown): string => encodeURIComponent(toText(value));

/** `path` starts with a slash, and its arguments are encoded already. */
export function checkSegments(template: string, path: string): string {
  const written = template.split('/');
  for (const [index, segment] of path.split('/').entries()) {
    // Some servers and proxies decode "%2F" before they resolve dots.
    const climbs = segment.split(/%2F|%5C/i).some((part) => part === '..') || segment === '.';
    if (segment !== written[index] && (segment === '' || climbs)) {
      throw new ToolError(`The value for ${written[index]} may not be empty or ".", nor hold ".." as a path step.`);
    }
  }
  return path;
}

/** Other text than ASCII goes as its UTF-8 bytes. */
export function setHeader(headers: Headers, name: string, text: string): void {
  if (/\p{Cc}/u.test(text)) throw new ToolError(`The header ${name} cannot hold a line break or a control character.`);
  headers.set(name, Buffer.from(text).toString('latin1'));
}

/** Encoded `name=value` pairs: a list repeats its name, and an object's fields go in brackets. */
export function formPairs(name: string, value: unknown): string[] {
  if (value == null) return [];
  if (Array.isArray(value)) {
    return value.flatMap((item, index) => formPairs(typeof item === 'object' ? `${name}[${index}]` : name, item));
  }
  if (isRecord(value)) return Object.entries(value).flatMap(([key, item]) => formPairs(`${name}[${key}]`, item));
  return [`${percentEncode(name)}=${percentEncode(value)}`];
}

export const escapeXml = (value: unknown): string =>
  toText(value).replaceAll(/[<>&"']/g, (char) => `&#${char.charCodeAt(0)};`);

/** A list makes one part for each item, and an object a part of JSON. */
export function multipartOf(fields: Iterable<[name: string, value: unknown]>): FormData {
  const form = new FormData();
  for (const [name, value] of fields) {
    for (const item of [value].flat()) {
      if (item != null) form.append(name, item instanceof Blob ? item : toText(item));
    }
  }
  return form;
}
