// What the chat protocols share. Of a client's history only the last thing that the user said is taken.
import { isRecord } from '../../../base/json.ts';
import type { Task } from '../../api.ts';
import { badRequest } from '../input.ts';

type Said = { input: string; whenBusy: 'join'; attachments?: Task['attachments'] };
type Part = Record<string, unknown>;

const fieldsOf = (value: unknown): Part => (isRecord(value) ? value : {});

/** A file as OpenAI, the AI SDK or AG-UI send it. It is never fetched: that would let a user aim the server. */
function attachmentOf(part: Part): NonNullable<Task['attachments']>[number] {
  const [source, file] = [fieldsOf(part.source), fieldsOf(part.file)];
  const url = part.url ?? fieldsOf(part.image_url).url ?? file.file_data ?? source.value;
  const [head = '', named] = (typeof url === 'string' && /^data:([^;,]+)[^,]{0,200};base64,/.exec(url)) || [];
  const mediaType = source.type === 'data' ? source.mimeType : named;
  if (typeof url !== 'string' || typeof mediaType !== 'string')
    throw badRequest('A part of the message is neither text nor an inline file.', 'Send files as base64 `data:` URLs.');
  const name = part.filename ?? file.filename;
  return {
    data: Buffer.from(url.slice(head.length), 'base64'),
    mediaType,
    ...(typeof name === 'string' && name && { name }),
  };
}

const partsOf = (content: unknown): Part[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : Array.isArray(content) ? content.map(fieldsOf) : [];

export const textIn = (content: unknown): string =>
  partsOf(content)
    .flatMap(({ type, text }) => (type === 'text' && typeof text === 'string' ? [text] : []))
    .join('\n');

export function saidIn(message: { role: string } | undefined, content: unknown): Said {
  if (message?.role !== 'user')
    throw badRequest(
      "The last message is not the user's.",
      'Tools run on the server, which takes no results from a client.',
    );
  const files = partsOf(content).filter(({ type }) => type !== 'text' && !String(type).startsWith('data-'));
  if (files.length === 0) return { input: textIn(content), whenBusy: 'join' };
  return { input: textIn(content) || 'See the attached file.', whenBusy: 'join', attachments: files.map(attachmentOf) };
}
