import { messageOf } from '../../base/errors.ts';
import type { FilePart } from '../../base/messages/message.ts';
import type { FileKind } from '../vendors.ts';

const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export function kindOf({ mediaType }: FilePart): FileKind | undefined {
  return mediaType === 'application/pdf' ? 'pdf' : IMAGE.test(mediaType) ? 'image' : undefined;
}

async function contentOf({ name = 'The file', mediaType, data }: FilePart): Promise<string> {
  if (IMAGE.test(mediaType)) return '(You cannot read a file of this type.)';
  const { readDocument } = await import('../../readers/read.ts');
  try {
    return (await readDocument({ name, mediaType, data: Buffer.from(data, 'base64') })).text;
  } catch (error) {
    // The file stays in the history, so an error here would fail every later turn too.
    return `(${messageOf(error)})`;
  }
}

/** What a model gets in place of a file that it cannot read. */
export async function fileAsText(file: FilePart): Promise<string> {
  const label = JSON.stringify([file.name, file.mediaType].filter(Boolean).join(', ')).replaceAll('<', '&lt;');
  return `<file name=${label}>\n${(await contentOf(file)).replaceAll(/<(?=\/?file\b)/gi, '&lt;')}\n</file>`;
}
