import { isUtf8 } from 'node:buffer';
import { extname } from 'node:path';
import * as z from 'zod';
import { LongreinError } from './errors.ts';

export const artifactSchema = z
  .object({ id: z.string(), name: z.string(), mediaType: z.string(), bytes: z.int() })
  .meta({ id: 'Artifact' });
export type Artifact = z.output<typeof artifactSchema>;

/** `mediaType` follows from the name's ending unless it is given. */
export type NewArtifact = { name: string; mediaType?: string; data: Uint8Array | string };

export type OpenedArtifact = Artifact & {
  data: Uint8Array;
  /** The data, read as UTF-8. */
  text(): string;
};

/** `call.artifacts`: the files and large values of the user for whom the run acts. */
export interface Artifacts {
  /** Stores it with the session, and lists it in `run.artifacts`. The same file again gets the same id. */
  put(artifact: NewArtifact): Promise<Artifact>;
  /** Throws `artifact_not_found`, for another user's too. */
  get(id: string): Promise<OpenedArtifact>;
}

export const LARGEST_ARTIFACT_BYTES = 64 * 2 ** 20;

export const isArtifactId = (text: string): boolean => /^art_[0-9a-f]{20}$/.test(text);

export const artifactNotFound = (id: string): LongreinError =>
  new LongreinError(
    'artifact_not_found',
    `There is no artifact ${String(id).slice(0, 100)}.`,
    'Use an id from `run.artifacts` or from a result. An artifact is deleted with its session.',
  );

const MEDIA_TYPES: Record<string, string> = {
  '.csv': 'text/csv',
  '.docx': 'application/vnd.openxmlformats-officedocument.wordprocessingml.document',
  '.eml': 'message/rfc822',
  '.gif': 'image/gif',
  '.htm': 'text/html',
  '.html': 'text/html',
  '.jpeg': 'image/jpeg',
  '.jpg': 'image/jpeg',
  '.json': 'application/json',
  '.jsonl': 'application/jsonl',
  '.log': 'text/plain',
  '.md': 'text/markdown',
  '.pdf': 'application/pdf',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.tsv': 'text/tab-separated-values',
  '.txt': 'text/plain',
  '.webp': 'image/webp',
  '.xlsx': 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
  '.xml': 'application/xml',
  '.yaml': 'application/yaml',
  '.yml': 'application/yaml',
  '.zip': 'application/zip',
};

export function mediaTypeOf({ name, mediaType, data }: NewArtifact): string {
  const unknown = typeof data === 'string' ? 'text/plain' : 'application/octet-stream';
  return mediaType?.toLowerCase() ?? MEDIA_TYPES[extname(name).toLowerCase()] ?? unknown;
}

export const isText = (mediaType: string): boolean =>
  /^(text|message)\/|[/+-](json|jsonl|ndjson|xml|yaml)(;|$)/.test(mediaType);

/** Text in another encoding would reach a model as wrong text. */
export const isReadable = ({ mediaType, data }: OpenedArtifact): boolean => isText(mediaType) && isUtf8(data);

/** What models take as a file, and not as text. */
export const isViewable = (mediaType: string): boolean =>
  /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/.test(mediaType);

/** A task's file. `fields` is what was read from it, if it is bound to a `schema`. */
export type Attachment = Artifact & { schema?: string; fields?: unknown };
