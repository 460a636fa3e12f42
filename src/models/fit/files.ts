import { LongreinError, messageOf } from '../../base/errors.ts';
import type { FilePart } from '../../base/messages/message.ts';
import type { FileKind } from '../vendors.ts';

const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT = /^text\/|[/+](json|xml|yaml)\b/;

export function kindOf({ mediaType }: FilePart): FileKind | undefined {
  return mediaType === 'application/pdf' ? 'pdf' : IMAGE.test(mediaType) ? 'image' : undefined;
}

async function contentOf(file: FilePart): Promise<string> {
  const bytes = Buffer.from(file.data, 'base64');
  if (TEXT.test(file.mediaType)) return new TextDecoder().decode(bytes);
  if (kindOf(file) !== 'pdf') return '(You cannot read a file of this type.)';
  const { pdfText } = await import('../pdf.ts');
  try {
    return (await pdfText(bytes)) || '(This PDF holds no text. It may be a scan, which you cannot read.)';
  } catch (error) {
    if (error instanceof LongreinError) throw error;
    // The file stays in the history, so an error here would fail every later turn too.
    return `(This PDF could not be read: ${messageOf(error)})`;
  }
}

/** What a model gets in place of a file that it cannot read. */
export async function fileAsText(file: FilePart): Promise<string> {
  const label = JSON.stringify([file.name, file.mediaType].filter(Boolean).join(', ')).replaceAll('<', '&lt;');
  return `<file name=${label}>\n${(await contentOf(file)).replaceAll(/<(?=\/?file\b)/gi, '&lt;')}\n</file>`;
}
