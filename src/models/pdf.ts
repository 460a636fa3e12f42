import { importOptional } from '../base/optional.ts';

/** A PDF's text, with a blank line between pages. A scan has none. Throws if the file is damaged or locked. */
export async function pdfText(bytes: Uint8Array): Promise<string> {
  const { extractText, getDocumentProxy } = await importOptional(
    'unpdf',
    "Reading a PDF's text",
    () => import('unpdf'),
  );
  // A copy, since the reader takes over the memory that it is given.
  const document = await getDocumentProxy(Uint8Array.from(bytes), { verbosity: 0 });
  try {
    return (await extractText(document)).text.join('\n\n').trim().toWellFormed();
  } finally {
    await document.loadingTask.destroy();
  }
}
