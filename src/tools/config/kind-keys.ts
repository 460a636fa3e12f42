// The config of the kinds `http`, `sql`, `openapi`, `mcp` and `aiSdk`. Their code is loaded on first use.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import type { AiSdkConfig, AiSdkTool } from '../kinds/ai-sdk.ts';
import type { Auth } from '../kinds/http/auth.ts';
import type { HttpConfig } from '../kinds/http/http.ts';
import type { Kind, SourceKind } from '../kinds/kind.ts';
import type { McpConfig } from '../kinds/mcp/mcp.ts';
import type { OpenApiConfig } from '../kinds/openapi/openapi.ts';
import type { SqlConfig } from '../kinds/sql/sql.ts';

export type { AiSdkConfig, Auth, HttpConfig, McpConfig, OpenApiConfig, SqlConfig };

const choice = <const Word extends string>(...words: Word[]): z.ZodType<Word> =>
  field.readAs(`one of ${words.join(', ')}`, (value) =>
    words.find((word) => word.toLowerCase() === String(value).toLowerCase()),
  );

const scalar = field.readAs('text (in YAML, put quotes around a value that starts with "{")', (value) =>
  ['string', 'number', 'boolean'].includes(typeof value) ? String(value) : undefined,
);
const scalars = z.record(z.string(), scalar);

// A secret that comes from a file or a shell often ends with a line break.
const secret = field.readAs('text on one line, and not empty (put quotes around digits)', (value) =>
  typeof value === 'string' && /^.+$/.test(value.trim()) ? value.trim() : undefined,
);

const webUrl = field.readAs(
  'a URL that starts with https:// or http://, with no password in it (use `auth`)',
  (value) => {
    const url = typeof value === 'string' ? URL.parse(value) : null;
    return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? String(value).trim() : undefined;
  },
);

const placedKey = z
  .strictObject({
    value: secret,
    header: field.name.optional(),
    query: field.name.optional(),
    cookie: field.name.optional(),
  })
  .refine(
    ({ header, query, cookie }) => [header, query, cookie].filter(Boolean).length <= 1,
    'Give one of header, query and cookie.',
  );

const oauth2 = z.strictObject({
  tokenUrl: webUrl,
  clientId: scalar,
  clientSecret: secret,
  scopes: field.listOf(field.name).optional(),
  params: scalars.optional(),
  clientAuth: choice('basic', 'body').optional(),
});

const authKeys = {
  bearer: secret.optional(),
  basic: z.strictObject({ username: scalar, password: field.text.optional() }).optional(),
  apiKey: field.oneOf([placedKey, secret], (value) => (isRecord(value) ? placedKey : secret)).optional(),
  oauth2: oauth2.optional(),
  credential: field.name.optional(),
};

const isOneForm = ({ apiKey, ...rest }: Record<string, unknown>): unknown =>
  Object.values(rest).filter(Boolean).length === 1 || (apiKey && Object.keys(rest).length === 0);
const ONE_FORM = 'Give one of bearer, basic, oauth2 and credential, or an API key, or one of each.';

const auth = z.strictObject(authKeys).refine(isOneForm, ONE_FORM);

const discovered = oauth2
  .extend({ tokenUrl: webUrl.optional(), issuer: webUrl.optional() })
  .refine(({ tokenUrl, issuer }) => !tokenUrl !== !issuer, 'Give one of issuer and tokenUrl.');
const mcpAuth = z.strictObject({ ...authKeys, oauth2: discovered.optional() }).refine(isOneForm, ONE_FORM);

const clientKeys = {
  auth: auth.optional(),
  headers: scalars.optional(),
  redirectOrigins: field.listOf(webUrl).optional(),
  nothingHappenedOn: field
    .listOf(field.number('a status from 500 to 599', (value) => Number.isInteger(value) && value >= 500 && value < 600))
    .optional(),
  idempotencyHeader: field.name.optional(),
  maxResponseBytes: field.count.optional(),
};

export const httpSchema = z.strictObject({
  method: choice('GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE').optional(),
  url: field.name,
  query: scalars.optional(),
  body: z.unknown().optional(),
  encoding: choice('json', 'form', 'multipart', 'xml', 'text').optional(),
  ...clientKeys,
});

export const sqlSchema = z.strictObject({
  database: field.name,
  statement: field.listOf(field.name),
  maxRows: field.count.optional(),
});

export const openapiKeys = {
  openapi: field.name,
  baseUrl: webUrl.optional(),
  filter: z
    .strictObject({
      tags: field.listOf(field.name).optional(),
      operations: field.listOf(field.name).optional(),
      exclude: field.listOf(field.name).optional(),
    })
    .optional(),
  ...clientKeys,
};

const localServer = z.strictObject({
  command: field.name,
  args: z.array(scalar).optional(),
  env: scalars.optional(),
  cwd: field.name.optional(),
});
const remoteServer = z.strictObject({ url: webUrl, headers: scalars.optional() });

export const mcpKeys = {
  mcp: field.oneOf([localServer, remoteServer], (value) =>
    isRecord(value) && 'url' in value ? remoteServer : localServer,
  ),
  auth: mcpAuth.optional(),
  listAuth: mcpAuth.optional(),
  resources: field.flag.optional(),
  trusted: field.flag.optional(),
  onError: choice('failed', 'unknown').optional(),
  connectTimeout: field.timeoutMs.optional(),
};

export const aiSdkKeys = {
  aiSdk: z.record(
    z.string(),
    field.readAs('an AI SDK tool with `inputSchema` and `execute`', (value) =>
      isRecord(value) && value.inputSchema && typeof value.execute === 'function' ? (value as AiSdkTool) : undefined,
    ),
  ),
};

export const httpKind: Kind<HttpConfig> = async (...given) =>
  (await import('../kinds/http/http.ts')).implementHttp(...given);

export const sqlKind: Kind<SqlConfig> = async (...given) =>
  (await import('../kinds/sql/sql.ts')).implementSql(...given);

export const openapiSource: SourceKind<OpenApiConfig> = async (...given) =>
  (await import('../kinds/openapi/openapi.ts')).openOpenApi(...given);

export const mcpSource: SourceKind<McpConfig> = async (...given) =>
  (await import('../kinds/mcp/mcp.ts')).openMcp(...given);

export const aiSdkSource: SourceKind<AiSdkConfig> = async (config) =>
  (await import('../kinds/ai-sdk.ts')).openAiSdk(config);
