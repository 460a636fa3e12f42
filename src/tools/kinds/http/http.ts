import { isRecord, toJson, toStorable, toText } from '../../../base/json.ts';
import { suggest } from '../../../base/spelling.ts';
import type { Declared, Implementation, KindContext } from '../kind.ts';
import { withQuery } from './auth.ts';
import { type ClientConfig, effectOfMethod, HttpClient, type HttpRequest } from './client.ts';
import { checkSegments, escapeXml, formPairs, multipartOf, percentEncode, setHeader } from './encoding.ts';
import { keysInPath, secretsAmong } from './secrets.ts';
import { type Args, fill, fillText, findMiswritten, placeholdersIn } from './template.ts';

const MEDIA_TYPES = {
  json: 'application/json',
  form: 'application/x-www-form-urlencoded',
  multipart: 'multipart/form-data',
  xml: 'application/xml',
  text: 'text/plain; charset=utf-8',
};
type Encoding = keyof typeof MEDIA_TYPES;

export type HttpConfig = ClientConfig & {
  /** `GET` by default. */
  method?: 'GET' | 'HEAD' | 'OPTIONS' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /**
   * `{name}` stands for an argument here, and in `query`, `headers` and `body`. `\{` is a brace. A value that is one
   * placeholder keeps its type, and is left out with its argument.
   */
  url: string;
  /** Added to the URL. Values may hold placeholders. A list repeats its name, and an object uses brackets. */
  query?: Readonly<Record<string, string>>;
  /**
   * Without it, the arguments that are used nowhere else make the body or, where there is none, the query. Write JSON
   * as a map: as text it is refused, since an argument could break out of it.
   */
  body?: unknown;
  /** Of the body. By default from the `content-type` header, else JSON, or text for a text body. */
  encoding?: Encoding;
};

const URL_PARTS = /^(https?:\/\/[^/?#\\]+)([^?#]*)(?:\?([^#]*))?/i;
const SET_BY_FETCH = /^(host|content-length|connection|transfer-encoding|keep-alive|upgrade|expect)$/i;

const LOOKS_LIKE_JSON = /^\s*(\\?\{\s*"|\[\s*["{][^]*\]\s*$)/;
const LOOKS_LIKE_MARKUP = /^\s*<[^]*>\s*$/;

const OPEN_ENDED = ['$ref', 'allOf', 'anyOf', 'oneOf', 'additionalProperties', 'patternProperties'];

const isOnePlaceholder = (text: string): boolean => text === `{${placeholdersIn(text)[0]}}`;

function encodingOf({ encoding, headers = {}, body }: HttpConfig): Encoding {
  const type = Object.entries(headers).find(([name]) => name.toLowerCase() === 'content-type')?.[1];
  if (encoding) return encoding;
  if (type === undefined) {
    // Many services read a body whatever its type says, so text that looks like JSON or markup is not plain.
    if (typeof body !== 'string' || isOnePlaceholder(body) || LOOKS_LIKE_JSON.test(body)) return 'json';
    return LOOKS_LIKE_MARKUP.test(body) ? 'xml' : 'text';
  }
  const words = type.toLowerCase().replace('html', 'xml');
  return (['json', 'multipart', 'form', 'xml'] as const).find((each) => words.includes(each)) ?? 'text';
}

/** The request that a declaration describes, checked once and filled in for each call. */
class RequestTemplate {
  readonly method: string;
  readonly secrets: string[];
  readonly #config: HttpConfig;
  readonly #origin: string;
  readonly #path: string;
  readonly #query: [name: string, template: string][];
  readonly #encoding: Encoding;
  /** Declared arguments without a placeholder. One that the schema does not name is never sent. */
  readonly #unplaced: string[];

  constructor(config: HttpConfig, { name, inputSchema }: Declared, context: KindContext) {
    const wrong = (problem: string, hint: string): Error => context.wrong(`${name} ${problem}.`, hint);
    const { url, query = {}, headers = {}, body } = config;
    const [, origin = '', path = '', search] = URL_PARTS.exec(url.trim()) ?? [];
    if (/[{@]/.test(origin) || !URL.canParse(origin)) {
      const hint =
        'Start it with https:// or http:// and a fixed host. Arguments go after it, and passwords in `auth`.';
      throw wrong('has a URL with no fixed host', hint);
    }
    this.method = config.method ?? 'GET';
    [this.#config, this.#origin, this.#path, this.#encoding] = [config, origin, path, encodingOf(config)];
    this.#query = [...new URLSearchParams(search), ...Object.entries(query)];

    const names = isRecord(inputSchema.properties) ? Object.keys(inputSchema.properties) : [];
    const templates = [path, this.#query.map(([, value]) => value), headers, body];
    const placed = placeholdersIn(templates);
    const stray = placed.find((each) => !names.includes(each));
    if (stray) {
      throw wrong(
        `uses {${stray}}, which is not in its input schema`,
        `${suggest(stray, names)} For a brace, write \\{.`,
      );
    }
    const miswritten = findMiswritten(templates, names);
    if (miswritten)
      throw wrong(`has a wrong placeholder for ${miswritten}`, `Write "{${miswritten}}", with the quotes.`);
    const header = Object.keys(headers).find((each) => !/^[\w!#$%&'*+.^`|~-]+$/.test(each) || SET_BY_FETCH.test(each));
    if (header) throw wrong(`cannot set the header "${header}"`, 'Correct its name, or leave it out.');
    const inName = placeholdersIn(this.#query.map(([key]) => key))[0];
    if (inName) throw wrong(`has {${inName}} in the name of a query parameter`, 'Use placeholders in values only.');
    this.#unplaced = names.filter((each) => !placed.includes(each));
    if (names.length === 0 && OPEN_ENDED.some((key) => inputSchema[key])) {
      const hint = 'List them under `properties`. For any object, name one and write `body: "{name}"`.';
      throw wrong('names no arguments, so it would send none', hint);
    }

    if (body !== undefined && /^(GET|HEAD)$/.test(this.method)) {
      throw wrong(`has a body, which a ${this.method} cannot carry`, 'Set `method: POST`, or use `query`.');
    }
    const wantsText = this.#encoding === 'xml' || this.#encoding === 'text';
    if (wantsText && this.#hasBody() && typeof body !== 'string') {
      throw wrong(`sends ${this.#encoding}, so its body must be text`, 'Write `body` as text with placeholders.');
    }
    if (!wantsText && typeof body === 'string' && !isOnePlaceholder(body)) {
      throw wrong(`has text as a ${this.#encoding} body`, 'Write `body` as a map, so that each value is encoded.');
    }
    const fixed = [...this.#query, ...Object.entries(headers)].filter(
      ([, value]) => placeholdersIn(value).length === 0,
    );
    this.secrets = secretsAmong(fixed);
  }

  #hasBody(): boolean {
    return this.#config.body !== undefined || this.method.startsWith('P');
  }

  fill(args: Args): HttpRequest {
    const rest = this.#unplaced.flatMap((name) => (Object.hasOwn(args, name) ? [[name, args[name]] as const] : []));
    const query = [
      ...this.#query.map(([name, template]) => [name, fill(template, args)] as const),
      ...(this.#hasBody() ? [] : rest.filter(([name]) => !this.#query.some(([taken]) => taken === name))),
    ];
    const path = checkSegments(this.#path, fillText(this.#path, args, percentEncode));
    const url = withQuery(
      new URL(this.#origin + path),
      query.flatMap(([name, value]) => formPairs(name, value)),
    );

    const headers = new Headers();
    for (const [name, template] of Object.entries(this.#config.headers ?? {})) {
      if (fill(template, args) == null) continue;
      setHeader(headers, name, fillText(template, args, name.toLowerCase() === 'cookie' ? percentEncode : toText));
    }
    if (!this.#hasBody()) return { method: this.method, url, headers };
    // `fetch` sets the type of a multipart body, with its boundary.
    if (this.#encoding === 'multipart') headers.delete('content-type');
    else if (!headers.has('content-type')) headers.set('content-type', MEDIA_TYPES[this.#encoding]);
    return { method: this.method, url, headers, body: this.#body(args, Object.fromEntries(rest)) };
  }

  #body(args: Args, rest: Args): HttpRequest['body'] {
    const { body } = this.#config;
    if (this.#encoding === 'text') return fillText(body as string, args);
    if (this.#encoding === 'xml') return fillText(body as string, args, escapeXml);
    const value = body === undefined ? rest : fill(body, args);
    if (this.#encoding === 'json') return toJson(value);
    const fields = Object.entries(isRecord(value) ? value : {});
    return this.#encoding === 'form' ? fields.flatMap((field) => formPairs(...field)).join('&') : multipartOf(fields);
  }
}

export function implementHttp(config: HttpConfig, tool: Declared, context: KindContext): Implementation {
  const template = new RequestTemplate(config, tool, context);
  const client = new HttpClient(config, template.secrets, context.clock, keysInPath(config.url.replace(/\?.*/, '')));
  const effect = tool.effect ?? effectOfMethod(template.method);
  // A schema may have turned an argument into a Date or the like.
  return { effect, execute: (args, call) => client.send(template.fill(toStorable(args) as Args), effect, call) };
}
