// What runs in a reader's thread. Each format's library is loaded when a file first needs it.
import { parentPort } from 'node:worker_threads';
import { codeOf, messageOf } from '../base/errors.ts';
import { Broken, tooLarge, Unreadable } from './document.ts';

export type Job = { format: 'pdf' | 'office'; data: Uint8Array } | { format: 'html' | 'csv'; text: string };

export type Reply = { content: string | string[] } | { reason: string; hint: string; isBroken: boolean };

const LONGEST_TEXT = 2 ** 26;

async function contentOf(job: Job): Promise<string | string[]> {
  switch (job.format) {
    case 'pdf':
      return (await import('./formats/pdf.ts')).readPdf(job.data);
    case 'office':
      return (await import('./formats/office.ts')).readOffice(job.data);
    case 'html':
      return (await import('./formats/html.ts')).readHtml(job.text);
    case 'csv':
      return (await import('./formats/csv.ts')).readCsv(job.text);
  }
}

async function answer(job: Job): Promise<Reply> {
  try {
    const content = await contentOf(job);
    const length = [content].flat().reduce((sum, text) => sum + text.length, 0);
    if (length > LONGEST_TEXT) throw tooLarge('it has over 64 million characters');
    return { content };
  } catch (error) {
    if (error instanceof Unreadable)
      return { reason: error.message, hint: error.hint, isBroken: error instanceof Broken };
    // A broken install is no fault of the file.
    if (String(codeOf(error)).endsWith('MODULE_NOT_FOUND')) throw error;
    return {
      reason: `it is damaged (${messageOf(error).slice(0, 200)})`,
      hint: 'Save or send it again.',
      isBroken: true,
    };
  }
}

parentPort?.on('message', (job: Job) => void answer(job).then((reply) => parentPort?.postMessage(reply, [])));
