import { extname } from 'node:path';
import { mediaTypeOf } from '../base/artifact.ts';
import { LongreinError } from '../base/errors.ts';

/** Turns a file of one media type into text, best Markdown. A list has one text for each page. */
export type Reader = (bytes: Uint8Array) => string | readonly string[] | Promise<string | readonly string[]>;

/** By media type, or by a name's ending. */
export type Readers = Readonly<Record<string, Reader>>;

export type DocumentFile = { name: string; mediaType?: string; data: Uint8Array };

export type DocumentText = {
  /** All of it. Pages are marked `[page 2]`. */
  text: string;
  /** For a format that has pages. A page without text, such as a scanned one, is empty. */
  pages?: readonly string[];
};

export function readerFor(
  { name, mediaType = '' }: Omit<DocumentFile, 'data'>,
  readers: Readers = {},
): Reader | undefined {
  const keys = [mediaType.split(';')[0]!.trim(), mediaTypeOf({ name, data: new Uint8Array() }), extname(name)];
  const key = keys.map((each) => each.toLowerCase()).find((each) => Object.hasOwn(readers, each));
  return key === undefined ? undefined : readers[key];
}

/** Why a file cannot be read, as the end of the sentence "NAME cannot be read: …". */
export class Unreadable extends Error {
  readonly hint: string;

  constructor(reason: string, hint: string) {
    super(reason);
    this.hint = hint;
  }
}

/** It is damaged or encrypted, so no other program could read it either. */
export class Broken extends Unreadable {}

export const unreadableFile = (name: string, cause: Unreadable): LongreinError =>
  new LongreinError('unreadable_file', `${name} cannot be read: ${cause.message}.`, cause.hint, { cause });

export const tooLarge = (reason: string): Unreadable => new Unreadable(reason, 'Split it into smaller files.');

export const encrypted = (): Unreadable =>
  new Broken('it is encrypted with a password', 'Save a copy without the password.');
