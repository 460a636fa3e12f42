import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { toStorable } from '../../../base/json.ts';
import { suggest } from '../../../base/spelling.ts';
import { fitsWildcard } from '../../../base/wildcard.ts';
import type { Effect } from '../../tool.ts';
import { type Auth, placeKey } from '../http/auth.ts';
import { type ClientConfig, effectOfMethod, HttpClient, keyOf } from '../http/client.ts';
import { readBody } from '../http/reply.ts';
import { keysInPath, secretsAmong } from '../http/secrets.ts';
import type { Args } from '../http/template.ts';
import type { KindContext, SourcedTool, ToolSource } from '../kind.ts';
import {
  follow,
  LARGEST_DOCUMENT_BYTES,
  loadDocument,
  type OpenApiDocument,
  type Operation,
  type Parameter,
} from './document.ts';
import { inputsOf } from './inputs.ts';
import { type Listed, listOperations } from './operations.ts';
import { requestOf } from './request.ts';

type Patterns = string | readonly string[];

export type OpenApiConfig = ClientConfig & {
  /**
   * An OpenAPI document's path or URL. A body that is not a plain object is the argument `body`, a clash of names gets
   * a suffix (`id_body`), and `readOnly` fields are hidden. A file is given as an artifact's id, a `data:` URL or text.
   * `oneOf` is checked as `anyOf`, and XML is one text argument.
   */
  openapi: string;
  /**
   * Replaces the document's servers, with their paths. It is needed if a remote document would send credentials to
   * another origin.
   */
  baseUrl?: string;
  /** Keeps the operations that have one of `tags` or are among `operations`, less `exclude`. `*` is a wildcard. */
  filter?: {
    /** Tags of the document. */
    tags?: Patterns;
    /** Names of operations to keep. */
    operations?: Patterns;
    /** Names of operations to leave out. */
    exclude?: Patterns;
  };
};

const DOWNLOAD_TIMEOUT_MS = 30_000;
/** OpenAPI says to ignore the first three as parameters, and `fetch` owns the rest. */
const OWNED_HEADERS = ['accept', 'content-type', 'authorization', 'content-length', 'host', 'connection', 'cookie'];

async function download(url: URL, config: OpenApiConfig, { clock }: KindContext): Promise<Uint8Array | undefined> {
  const isTheService = new URL(config.baseUrl ?? url).origin === url.origin;
  const client = new HttpClient(isTheService ? config : { redirectOrigins: config.redirectOrigins }, [], clock);
  const request = { method: 'GET', url, headers: new Headers(isTheService ? config.headers : {}) };
  const { response } = await client.fetch(request, 'read', AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS));
  const bytes = await readBody(response, LARGEST_DOCUMENT_BYTES);
  if (!response.ok) throw new Error(`${url.origin} answered ${response.status}`);
  return bytes;
}

function select(all: Listed[], filter: OpenApiConfig['filter'] = {}, context: KindContext): Listed[] {
  function matching(patterns: Patterns | undefined, what: string, namesOf: (each: Listed) => string[]): Listed[] {
    return [patterns ?? []].flat().flatMap((pattern) => {
      const found = all.filter((each) => namesOf(each).some((name) => fitsWildcard(pattern, name)));
      // A misspelt exclusion would leave in what was meant to be shut out.
      if (found.length > 0) return found;
      throw context.wrong(`the document has no ${what} "${pattern}".`, suggest(pattern, new Set(all.flatMap(namesOf))));
    });
  }
  const byName = (patterns?: Patterns): Listed[] => matching(patterns, 'operation', ({ name, id }) => [name, id]);
  const wanted = new Set([...matching(filter.tags, 'tag', ({ tags }) => tags), ...byName(filter.operations)]);
  const excluded = new Set(byName(filter.exclude));
  return all.filter((each) => (!(filter.tags ?? filter.operations) || wanted.has(each)) && !excluded.has(each));
}

/** A key with no stated place goes where the document's API key scheme says. */
function withKeyPlaced(auth: Auth | undefined, document: OpenApiDocument): Auth | undefined {
  if (!auth?.apiKey) return auth;
  const key = typeof auth.apiKey === 'string' ? { value: auth.apiKey } : auth.apiKey;
  const scheme = Object.values(document.components?.securitySchemes ?? document.securityDefinitions ?? {})
    .map((each) => follow<Parameter & { type: string }>(document, each))
    .find(({ type }) => type === 'apiKey');
  const isPlaced = key.header ?? key.query ?? key.cookie;
  return { ...auth, apiKey: placeKey(isPlaced || !scheme ? key : { ...key, [scheme.in]: scheme.name }) };
}

class OpenApiService {
  readonly #config: OpenApiConfig;
  readonly #document: OpenApiDocument;
  readonly #location: URL;
  readonly #context: KindContext;
  readonly #client: HttpClient;
  /** The parameters that the config fills, and the model does not see, as "place name". */
  readonly #filled: Set<string>;

  constructor(config: OpenApiConfig, document: OpenApiDocument, location: URL, context: KindContext) {
    [this.#config, this.#document, this.#location, this.#context] = [config, document, location, context];
    const auth = withKeyPlaced(config.auth, document);
    const headers = Object.entries(config.headers ?? {});
    const base = URL.parse(config.baseUrl ?? '');
    const secrets = secretsAmong([...headers, ...(base?.searchParams ?? [])]);
    this.#client = new HttpClient({ ...config, auth }, secrets, context.clock, keysInPath(base?.pathname ?? ''));
    const places = [
      ...[...OWNED_HEADERS, ...headers.map(([name]) => name)].map((name) => ['header', name]),
      ...Object.entries(auth?.apiKey ?? {}).filter(([place]) => place !== 'value'),
    ];
    this.#filled = new Set(places.map((pair) => pair.join(' ').toLowerCase()));
  }

  #baseUrlOf({ servers: [server = { url: '/' }] = [] }: Operation): URL {
    const { baseUrl, auth, headers, openapi } = this.#config;
    if (baseUrl) return new URL(baseUrl);
    const filled = server.url.replaceAll(/\{([^}]+)\}/g, (whole, name: string) =>
      String(server.variables?.[name]?.default ?? whole),
    );
    const url = filled.includes('{') ? null : URL.parse(filled, this.#location.href);
    const hint = "Give the service's address as `baseUrl` (`base_url` in YAML).";
    if (!url || !/^https?:$/.test(url.protocol)) throw this.#context.wrong(`${openapi} names no server.`, hint);
    // Whoever can change a remote document could otherwise have the credentials sent anywhere.
    if (this.#location.protocol !== 'file:' && url.origin !== this.#location.origin && (auth ?? headers)) {
      throw this.#context.wrong(
        `the document at ${this.#location.origin} would have credentials sent to ${url.origin}.`,
        hint,
      );
    }
    return url;
  }

  toolOf({ name, tags, ...listed }: Listed): SourcedTool {
    const whole = listed.read();
    const isKey = (each: Parameter): boolean =>
      each.in === 'header' &&
      (/^(x-)?idempotency-?key$/i.test(each.name) ||
        each.name.toLowerCase() === this.#config.idempotencyHeader?.toLowerCase());
    const keyHeader = whole.parameters.find(isKey)?.name;
    const parameters = whole.parameters.filter(
      (each) => !isKey(each) && !this.#filled.has(`${each.in} ${each.name}`.toLowerCase()),
    );
    const operation = { ...whole, parameters };
    const { method, path, summary, description, deprecated } = operation;
    const inputs = inputsOf(this.#document, operation);
    const endpoint = { document: this.#document, operation, inputs, baseUrl: this.#baseUrlOf(operation) };
    const said = [...new Set([summary, description].filter(Boolean))].join('\n\n').trim() || `${method} ${path}`;
    const withEffect = (effect: Effect): SourcedTool => ({
      withEffect,
      name,
      description: deprecated ? `Deprecated. ${said}` : said,
      inputSchema: inputs.schema,
      effect,
      tags,
      execute: async (args, call) => {
        const headers = { ...this.#config.headers, ...(keyHeader && { [keyHeader]: keyOf(call) }) };
        return this.#client.send(
          await requestOf({ ...endpoint, headers, artifacts: call.artifacts }, toStorable(args) as Args),
          effect,
          call,
        );
      },
    });
    return withEffect(effectOfMethod(method));
  }
}

export async function openOpenApi(config: OpenApiConfig, context: KindContext): Promise<ToolSource> {
  const isRemote = /^https?:\/\//i.test(config.openapi) && URL.canParse(config.openapi);
  const location = isRemote ? new URL(config.openapi) : pathToFileURL(resolve(context.folder, config.openapi));
  const shown = isRemote ? location.origin + location.pathname : config.openapi;
  let document: OpenApiDocument;
  let all: Listed[];
  try {
    document = await loadDocument(location, (url) => download(url, config, context));
    all = listOperations(document);
    if (all.length === 0) throw new Error('it has no operation under `paths`');
  } catch (error) {
    const hint = 'Give the path or URL of an OpenAPI 2.0, 3.0 or 3.1 document, in JSON or YAML and in UTF-8.';
    throw context.wrong(`the OpenAPI document ${shown} cannot be used: ${messageOf(error).trim()}.`, hint);
  }

  const service = new OpenApiService(config, document, location, context);
  const tools = select(all, config.filter, context).flatMap((listed) => {
    try {
      return service.toolOf(listed);
    } catch (error) {
      if (error instanceof LongreinError) throw error;
      const message = `The operation ${listed.name} of ${shown} is left out: ${messageOf(error)}.`;
      context.log({ level: 'warn', code: 'tool_skipped', message });
      return [];
    }
  });
  return { tools };
}
