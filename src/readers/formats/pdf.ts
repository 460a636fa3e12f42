// A PDF as Markdown, page by page.
import { getDocumentProxy, getResolvedPDFJS } from 'unpdf';
import { encrypted, Unreadable } from '../document.ts';
import { layOut, type Span } from './pdf-layout.ts';

/** Fonts share one glyph between a Chinese character and its radical, and some PDFs name the radical. */
const unifyRadicals = (text: string): string => text.replaceAll(/[\u2e80-\u2fdf]/g, (each) => each.normalize('NFKC'));

export async function readPdf(data: Uint8Array): Promise<string[]> {
  const { Util } = await getResolvedPDFJS();
  // PDF.js leaves out the text of a font that it cannot map, and tells only the console, which is this thread's own.
  let lacksCharacterMaps = false;
  console.warn = (message: unknown) => void (lacksCharacterMaps ||= /cMapUrl/.test(String(message)));
  const document = await getDocumentProxy(new Uint8Array(data), { verbosity: 1 }).catch((error: unknown) => {
    throw error instanceof Error && error.name === 'PasswordException' ? encrypted() : error;
  });
  try {
    const pages: Span[][] = [];
    for (let number = 1; number <= document.numPages; number++) {
      const page = await document.getPage(number);
      const { transform } = page.getViewport({ scale: 1 });
      const spans = (await page.getTextContent()).items.flatMap((item): Span[] => {
        if (!('str' in item) || !item.str.trim()) return [];
        const [, , skew = 0, height = 0, left = 0, y = 0] = Util.transform(transform, item.transform) as number[];
        return [{ text: unifyRadicals(item.str), left, right: left + item.width, y, size: Math.hypot(skew, height) }];
      });
      pages.push(spans);
      page.cleanup();
    }
    if (lacksCharacterMaps)
      throw new Unreadable('its fonts need character maps that are not installed', 'Run `npm install pdfjs-dist`.');
    return layOut(pages);
  } finally {
    await document.loadingTask.destroy();
  }
}
