// Turns checked arguments into an operation's request.
import type { Artifacts } from '../../../base/artifact.ts';
import { ToolError } from '../../../base/errors.ts';
import { isRecord, toJson, toText } from '../../../base/json.ts';
import { withQuery } from '../http/auth.ts';
import type { HttpRequest } from '../http/client.ts';
import { checkSegments, formPairs, multipartOf, setHeader } from '../http/encoding.ts';
import { fileOf } from '../http/files.ts';
import { isJsonType } from '../http/reply.ts';
import type { Args } from '../http/template.ts';
import { type OpenApiDocument, type Operation, type Style } from './document.ts';
import type { BodyInput, Inputs } from './inputs.ts';
import { formsOf, isFile, mapIn } from './schemas.ts';
import { headerText, pairsOf, pathText } from './styles.ts';

export type Endpoint = {
  document: OpenApiDocument;
  operation: Operation;
  inputs: Inputs;
  baseUrl: URL;
  artifacts: Artifacts;
  /** They win over any argument. */
  headers: Readonly<Record<string, string>>;
};

const hasStyle = ({ style, explode }: Style): boolean => style !== undefined || explode !== undefined;

async function partsFor(
  { document, artifacts }: Endpoint,
  body: BodyInput,
  name: string,
  value: unknown,
): Promise<[name: string, value: unknown][]> {
  const item = formsOf(document, body.schema)
    .flatMap(({ properties }) => formsOf(document, mapIn(properties)[name]))
    .find(isFile);
  const { contentType, ...style } = body.encoding?.[name] ?? {};
  if (!item) {
    // A style shapes parts as it does a query, but without the percent-encoding.
    return hasStyle(style) ? [...new URLSearchParams(pairsOf(name, value, style).join('&'))] : [[name, value]];
  }
  const mediaType = contentType ?? (item.contentMediaType as string | undefined);
  return [
    [
      name,
      await Promise.all(
        [value]
          .flat()
          .filter((each) => each !== null)
          .map((content) => fileOf(artifacts, content, name, mediaType)),
      ),
    ],
  ];
}

function fieldPairs({ encoding }: BodyInput, name: string, value: unknown): string[] {
  const { contentType, ...style } = encoding?.[name] ?? {};
  if (hasStyle(style)) return pairsOf(name, value, style);
  // With no style, an object goes as JSON.
  return formPairs(name, contentType && isJsonType(contentType) ? toJson(value) : [value].flat().map(toText));
}

async function encodeBody(
  endpoint: Endpoint,
  body: BodyInput,
  value: unknown,
  headers: Headers,
): Promise<HttpRequest['body']> {
  const isWildcard = body.mediaType.includes('*');
  const fields = Object.entries(mapIn(value)).filter(([, field]) => field !== null);
  if (body.form === 'multipart') {
    return multipartOf((await Promise.all(fields.map((field) => partsFor(endpoint, body, ...field)))).flat());
  }
  if (body.form === 'raw') {
    const blob = await fileOf(endpoint.artifacts, value, 'body');
    headers.set('content-type', isWildcard ? blob.type : body.mediaType);
    return blob.bytes();
  }
  headers.set('content-type', isWildcard ? 'application/json' : body.mediaType);
  return body.form === 'json' ? toJson(value) : fields.flatMap((field) => fieldPairs(body, ...field)).join('&');
}

function bodyValue({ from, isRequired }: BodyInput, args: Args): unknown {
  if (typeof from === 'string') return args[from];
  const given = [...from].filter(([, argument]) => Object.hasOwn(args, argument));
  if (given.length === 0 && !isRequired) return undefined;
  return Object.fromEntries(given.map(([field, argument]) => [field, args[argument]]));
}

export async function requestOf(endpoint: Endpoint, args: Args): Promise<HttpRequest> {
  const { operation, inputs, baseUrl } = endpoint;
  const headers = new Headers();
  const inPath = new Map<string, string>();
  const [query, cookies]: [string[], string[]] = [[], []];
  for (const [argument, parameter] of inputs.parameters) {
    if (!Object.hasOwn(args, argument) || args[argument] === null) continue;
    const { name, content } = parameter;
    const value = Object.keys(content ?? {}).some(isJsonType) ? toJson(args[argument]) : args[argument];
    if (parameter.in === 'path') inPath.set(name, pathText(name, value, parameter));
    else if (parameter.in === 'header') setHeader(headers, name, headerText(value, parameter));
    else (parameter.in === 'cookie' ? cookies : query).push(...ownPairs(endpoint, parameter, value));
  }
  if (operation.produces?.length)
    headers.set('accept', operation.produces.find(isJsonType) ?? operation.produces.join(', '));

  const value = inputs.body && bodyValue(inputs.body, args);
  const body = inputs.body && value !== undefined ? await encodeBody(endpoint, inputs.body, value, headers) : undefined;
  for (const [name, text] of Object.entries(endpoint.headers)) setHeader(headers, name, text);
  if (cookies.length > 0) headers.set('cookie', [headers.get('cookie') ?? [], cookies].flat().join('; '));

  // Some documents tell operations apart by a query or a fragment in their path.
  const [template = '', ...fixedQuery] = operation.path.replace(/#.*/, '').split('?');
  const path = template.replaceAll(/\{([^}]+)\}/g, (_whole, name: string) => inPath.get(name) ?? '');
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/\/+$/, '') + checkSegments(template, path);
  return { method: operation.method, url: withQuery(url, [...fixedQuery, ...query]), headers, body };
}

/** An exploded object's keys become names of their own, and must not pass for another parameter, such as a bound one. */
function ownPairs({ operation }: Endpoint, parameter: Operation['parameters'][number], value: unknown): string[] {
  const pairs = pairsOf(parameter.name, value, parameter);
  const others = isRecord(value)
    ? operation.parameters.filter((each) => each !== parameter && each.in === parameter.in)
    : [];
  const posed = others.find(({ name }) => pairs.some((pair) => pair.startsWith(`${encodeURIComponent(name)}=`)));
  if (posed) throw new ToolError(`${parameter.name} may not have the key "${posed.name}", which is another parameter.`);
  return pairs;
}
