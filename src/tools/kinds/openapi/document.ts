// Reads an OpenAPI document, with the files that it refers to.
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LongreinError } from '../../../base/errors.ts';
import { isRecord, nestsDeeperThan, parseJson } from '../../../base/json.ts';
import { DEEPEST_DOCUMENT } from '../../../base/size.ts';
import { decodeText } from '../../../base/text-file.ts';
import type { JsonSchema } from '../../../models/model.ts';

export type Server = { url: string; variables?: Record<string, { default?: string | number }> };
export type Style = { style?: string; explode?: boolean };
export type Media = { schema?: JsonSchema; encoding?: Record<string, Style & { contentType?: string }> };
export type Parameter = Style & {
  name: string;
  in: string;
  description?: string;
  required?: boolean;
  schema?: JsonSchema;
  content?: Record<string, Media>;
};
export type RequestBody = { description?: string; required?: boolean; content?: Record<string, Media> };

/** In the form of OpenAPI 3, with what it inherits filled in and its references, but those of schemas, followed. */
export type Operation = {
  method: string;
  path: string;
  operationId?: string;
  summary?: string;
  description?: string;
  deprecated?: boolean;
  tags?: string[];
  servers?: Server[];
  parameters: Parameter[];
  requestBody?: RequestBody;
  responses?: Record<string, unknown>;
  /** The media types that a success may have. */
  produces?: string[];
};

export type OpenApiDocument = Record<string, unknown> & {
  paths?: Record<string, unknown>;
  servers?: Server[];
  components?: { securitySchemes?: Record<string, unknown> };
  securityDefinitions?: Record<string, unknown>;
};

export const LARGEST_DOCUMENT_BYTES = 32 * 2 ** 20;
const LONGEST_CHAIN = 32;

async function readLocal(url: URL): Promise<Uint8Array | undefined> {
  const path = fileURLToPath(url);
  return (await stat(path)).size > LARGEST_DOCUMENT_BYTES ? undefined : readFile(path);
}

async function parse(bytes: Uint8Array | undefined, name: string): Promise<unknown> {
  if (!bytes) throw new Error('it is over 32 MB');
  const text = decodeText(bytes, 'it', 'invalid_config');
  if (nestsDeeperThan(text, 4 * DEEPEST_DOCUMENT)) throw new Error(`it is nested over ${DEEPEST_DOCUMENT} levels deep`);
  try {
    // YAML takes JSON with comments of its own kind and trailing commas too, and its errors name the line.
    return parseJson(text) ?? (await import('../../../base/yaml.ts')).readYamlDocument(text, name).toValue();
  } catch (error) {
    throw error instanceof LongreinError ? new Error(`${error.problem} ${error.hint}`.slice(0, -1)) : error;
  }
}

function refersOutside(value: unknown, seen = new Set<unknown>()): boolean {
  if (typeof value !== 'object' || value === null || seen.has(value)) return false;
  if ('$ref' in value && typeof value.$ref === 'string' && !value.$ref.startsWith('#')) return true;
  seen.add(value);
  return Object.values(value).some((item) => refersOutside(item, seen));
}

/** A file may refer to other files, and a URL to its own origin. */
export async function loadDocument(
  location: URL,
  download: (url: URL) => Promise<Uint8Array | undefined>,
): Promise<OpenApiDocument> {
  async function read(url: URL): Promise<unknown> {
    if (url.protocol !== location.protocol || url.host !== location.host) {
      throw new Error(`it refers to ${url.href}, which is in another place than the document`);
    }
    return parse(await (url.protocol === 'file:' ? readLocal(url) : download(url)), basename(url.pathname));
  }
  const document = await read(location);
  if (!isRecord(document) || !/^(2(\.0)?$|3(\.|$))/.test(String(document.openapi ?? document.swagger))) {
    throw new Error('it has no `openapi: 3.x` or `swagger: "2.0"` at its top');
  }
  if (!refersOutside(document)) return document;

  const { bundle } = await import('@apidevtools/json-schema-ref-parser');
  let refusal: unknown;
  const ours = {
    canRead: true,
    read: ({ url }: { url: string }) =>
      read(new URL(url, location)).then(JSON.stringify, (error: unknown) => Promise.reject((refusal = error))),
  };
  const bundled = bundle(location.href, document, { resolve: { file: false, http: false, ours } });
  // The library would report only that its resolver failed.
  return (await bundled.catch((error: unknown) => Promise.reject(refusal ?? error))) as OpenApiDocument;
}

export function targetOf(document: OpenApiDocument, ref: string): unknown {
  const steps = ref.split('/').slice(1);
  const target = steps.reduce<unknown>((at, step) => {
    const key = decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~');
    return typeof at === 'object' && at !== null && Object.hasOwn(at, key) ? Reflect.get(at, key) : undefined;
  }, document);
  if (target === undefined || !ref.startsWith('#/')) throw new Error(`the reference ${ref} leads nowhere`);
  return target;
}

/** What a chain of references ends in. Keys beside a reference, such as a description, win. */
export function follow<T = JsonSchema>(document: OpenApiDocument, value: unknown): T {
  let at = value;
  for (let steps = 0; isRecord(at) && typeof at.$ref === 'string'; steps++) {
    const { $ref, ...beside } = at;
    if (steps === LONGEST_CHAIN) throw new Error(`the reference ${$ref} leads in a circle`);
    at = { ...(targetOf(document, $ref) as object), ...beside };
  }
  return at as T;
}
