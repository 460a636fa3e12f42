// DOCX and XLSX, which are zip files of XML.
import { unzipSync, zipSync } from 'fflate';
import { DomUtils, parseDocument } from 'htmlparser2';
import { tooLarge, Unreadable } from '../document.ts';
import { readHtml } from './html.ts';

type Parts = Record<string, Uint8Array>;

const MOST_UNPACKED_BYTES = 2 ** 28;

/** No part is unpacked beyond the size that it states. */
function unpack(data: Uint8Array): Parts {
  let bytes = 0;
  return unzipSync(data, {
    filter({ name, originalSize }) {
      if (!/\.(xml|rels)$/i.test(name)) return false;
      if ((bytes += originalSize) > MOST_UNPACKED_BYTES) throw tooLarge('it unpacks to over 256 MB');
      return true;
    },
  });
}

/** Mammoth leaves these out, and an invoice has its sender and bank account there. */
function headersAndFooters(parts: Parts): string[] {
  const lines = Object.entries(parts)
    .filter(([name]) => /^word\/(header|footer)\d*\.xml$/.test(name))
    .map(([, xml]) => parseDocument(new TextDecoder().decode(xml), { xmlMode: true }))
    .flatMap((part) => DomUtils.getElementsByTagName('w:p', part))
    .map((line) =>
      DomUtils.findAll(({ name }) => name === 'w:t' || name === 'w:tab', line.children)
        .map((run) => DomUtils.textContent(run) || ' ')
        .join('')
        .trim(),
    );
  return [...new Set(lines)].filter(Boolean);
}

async function readDocx(parts: Parts): Promise<string> {
  const { default: mammoth } = await import('mammoth');
  // Packed again, since Mammoth would unpack the original without a limit.
  const buffer = Buffer.from(zipSync(parts, { level: 0 }));
  const { value } = await mammoth.convertToHtml(
    { buffer },
    {
      convertImage: mammoth.images.imgElement(() => Promise.resolve({ src: '' })),
      styleMap: ["p[style-name='Title'] => h1:fresh"],
      includeEmbeddedStyleMap: false,
    },
  );
  return [headersAndFooters(parts).join('\n'), readHtml(value)].filter(Boolean).join('\n\n');
}

export async function readOffice(data: Uint8Array): Promise<string> {
  const parts = unpack(data);
  if (Object.keys(parts).some((name) => name.startsWith('word/'))) return readDocx(parts);
  if (parts['xl/workbook.xml']) return (await import('./xlsx.ts')).readXlsx(parts);
  throw new Unreadable(
    'it is a zip file, but neither DOCX nor XLSX',
    'Unpack it, save it as PDF, or add a reader for it under `readers`.',
  );
}
