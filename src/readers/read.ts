// The one way from a file to its text, for knowledge, attachments and tools' downloads.
import { isUtf8 } from 'node:buffer';
import { isText, LARGEST_ARTIFACT_BYTES, mediaTypeOf } from '../base/artifact.ts';
import { messageOf } from '../base/errors.ts';
import {
  Broken,
  type DocumentFile,
  type DocumentText,
  encrypted,
  type Reader,
  readerFor,
  type Readers,
  tooLarge,
  Unreadable,
  unreadableFile,
} from './document.ts';
import { declaredEncoding, decode, parseMediaType } from './text.ts';
import { convert } from './threads.ts';

export type ReadOptions = {
  readers?: Readers;
  /** For text that declares no encoding and is not UTF-8. */
  encoding?: string;
  /** Gives a CSV file as a Markdown table, and not as it is written. */
  csvAsTable?: boolean;
  signal?: AbortSignal;
};

const OLE_SIGNATURE = '\xd0\xcf\x11\xe0';
const ANOTHER_FORMAT = 'Save it as PDF, DOCX, XLSX, HTML or text, or add a reader for it under `readers`.';

async function readWith(reader: Reader, data: Uint8Array): Promise<string | readonly string[]> {
  try {
    const read = await reader(data);
    if ([read].flat().every((text) => typeof text === 'string')) return read;
    throw new Error('it gave no text');
  } catch (error) {
    throw new Unreadable(`its reader failed: ${messageOf(error)}`, 'See `readers` in the config.');
  }
}

/** The content tells the format. Browsers call a CSV file `application/vnd.ms-excel`, and a download may have no type. */
async function contentOf(file: DocumentFile, options: ReadOptions): Promise<string | readonly string[]> {
  const { data, name } = file;
  if (data.length > LARGEST_ARTIFACT_BYTES) throw tooLarge(`it is over ${LARGEST_ARTIFACT_BYTES / 2 ** 20} MB`);
  const { essence, charset } = parseMediaType(mediaTypeOf(file));
  const types = [essence, mediaTypeOf({ name, data })];
  const reader = readerFor(file, options.readers);
  if (reader) return readWith(reader, data);

  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  const start = bytes.toString('latin1', 0, 1024);
  if (start.startsWith('%PDF-') || (essence === 'application/pdf' && start.includes('%PDF-')))
    return convert({ format: 'pdf', data }, options.signal);
  if (start.startsWith('PK\x03\x04')) return convert({ format: 'office', data }, options.signal);
  if (start.startsWith(OLE_SIGNATURE)) {
    if (bytes.includes('EncryptedPackage', 0, 'utf16le')) throw encrypted();
    throw new Unreadable('it is in an old Office format, such as DOC or XLS', ANOTHER_FORMAT);
  }
  if (start.startsWith('{\\rtf')) throw new Unreadable('it is RTF', ANOTHER_FORMAT);

  const isHtml = types.some((type) => /html/.test(type)) || (!isText(essence) && /^\W*<(!doctype )?html/i.test(start));
  const declared = await declaredEncoding(data, charset, isHtml);
  const { encoding } = options;
  const text = decode(data, declared ?? 'utf-8') ?? (!declared && encoding ? decode(data, encoding) : undefined);
  if (text === undefined) {
    if (!declared && !types.some(isText)) {
      const isKnown = /pdf|wordprocessingml|spreadsheetml/.test(essence);
      if (isKnown) throw new Broken('it is damaged, or not what its name says', 'Save or send it again.');
      throw new Unreadable(`there is no reader for ${essence}`, ANOTHER_FORMAT);
    }
    if (!declared && isUtf8(data))
      throw new Unreadable(
        'it holds NUL bytes, so it is binary, or UTF-16 without a byte order mark',
        'Save it as UTF-8 text.',
      );
    throw new Unreadable(
      (declared ?? encoding)
        ? `it is not valid ${declared ?? encoding}`
        : 'it is not saved as UTF-8, and declares no other encoding',
      'Save it as UTF-8, or name its encoding: `encoding` for knowledge, or a media type such as `text/csv; charset=gbk`.',
    );
  }
  if (isHtml) return convert({ format: 'html', text }, options.signal);
  const isCsv = types.some((type) => /csv|tab-separated/.test(type));
  return isCsv && options.csvAsTable && text.trim() ? convert({ format: 'csv', text }, options.signal) : text;
}

/** Throws `unreadable_file`, with the cause and the mend. */
export async function readDocument(file: DocumentFile, options: ReadOptions = {}): Promise<DocumentText> {
  try {
    const content = await contentOf(file, options);
    if (typeof content === 'string') return { text: content.toWellFormed() };
    const pages = content.map((page) => page.trim().toWellFormed());
    if (!pages.some(Boolean))
      throw new Unreadable('it has no text, and may be a scan', 'Run OCR on it, or add a reader that does.');
    const marked = pages.map((page, at) => `[page ${at + 1}]\n${page || '[No text: it is blank, or a scan.]'}`);
    return { text: marked.join('\n\n'), pages };
  } catch (error) {
    throw error instanceof Unreadable ? unreadableFile(file.name, error) : error;
  }
}
