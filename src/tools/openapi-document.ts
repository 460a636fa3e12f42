// The tools as an OpenAPI 3.1 document, with one operation for each.
import * as z from 'zod';
import { digestText, isRecord } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';
import type { Contract } from './changes.ts';
import { EFFECTS, type Tool } from './tool.ts';

const DATA_KEYWORDS = new Set(['const', 'default', 'enum', 'example', 'examples']);
const SCHEMA_MAPS = new Set(['properties', 'patternProperties', '$defs', 'definitions', 'dependentSchemas']);

const mapValues = (record: object, change: (value: unknown, key: string) => unknown): JsonSchema =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

/** In a document, `#` is the document's root and no longer the schema's. */
function moveTo(home: string, schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map((each) => moveTo(home, each));
  if (!isRecord(schema) || typeof schema.$id === 'string') return schema;
  return mapValues(schema, (value, key) => {
    if (key === '$ref' && /^#(\/|$)/.test(String(value))) return home + String(value).slice(1);
    if (SCHEMA_MAPS.has(key) && isRecord(value)) return mapValues(value, (each) => moveTo(home, each));
    return DATA_KEYWORDS.has(key) ? value : moveTo(home, value);
  });
}

const componentName = (name: string): string =>
  /^[\w.-]+$/.test(name) ? name : `${name.replaceAll(/[^\w.-]/g, '_')}.${digestText(name).slice(0, 8)}`;

const PROBLEM = {
  description: 'The call was refused, has failed, or waits for a person.',
  content: { 'application/problem+json': { schema: { type: 'object' } } },
};

export function describeAsOpenApi(tools: readonly Tool[]): Record<string, unknown> {
  const schemas: JsonSchema = {};
  function component(name: string, { $id: _id, ...schema }: JsonSchema): JsonSchema {
    const home = `#/components/schemas/${name}`;
    schemas[name] = moveTo(home, schema);
    return { $ref: home };
  }

  const paths = tools.map((tool) => {
    const { name, spec, effect, tags, examples, permissions, approval, outputJsonSchema } = tool;
    const key = componentName(name);
    const named = examples && Object.fromEntries(examples.map((value, at) => [`example${at + 1}`, { value }]));
    const body = { schema: component(`${key}.input`, spec.inputSchema), ...(named && { examples: named }) };
    const result = outputJsonSchema ? component(`${key}.output`, outputJsonSchema) : {};
    const post = {
      operationId: name,
      description: spec.description,
      tags: tags ?? [],
      security: [{ bearer: permissions ?? [] }],
      'x-effect': effect,
      'x-aliases': tool.aliases ?? [],
      'x-auth-required': tool.authRequired ?? false,
      'x-needs-approval': approval !== undefined,
      requestBody: { required: true, content: { 'application/json': body } },
      responses: {
        200: { description: 'The result.', content: { 'application/json': { schema: result } } },
        default: { $ref: '#/components/responses/problem' },
      },
    };
    return [`/v1/tools/${encodeURIComponent(name.toWellFormed())}`, { post }] as const;
  });

  return {
    openapi: '3.1.0',
    info: { title: 'Longrein tools', version: digestText(JSON.stringify([paths, schemas])).slice(0, 12) },
    paths: Object.fromEntries(paths),
    components: {
      schemas,
      responses: { problem: PROBLEM },
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
    },
  };
}

const operation = z.object({
  operationId: z.string(),
  security: z.tuple([z.object({ bearer: z.array(z.string()) })]),
  'x-effect': z.enum(EFFECTS),
  'x-aliases': z.array(z.string()),
  'x-auth-required': z.boolean(),
});
const ownDocument = z.object({
  paths: z.record(z.string(), z.object({ post: operation })),
  components: z.object({ schemas: z.record(z.string(), z.record(z.string(), z.unknown())) }),
});

/** Reads back a document that `describeAsOpenApi` made. Gives nothing for any other. */
export function contractsIn(document: unknown): Contract[] | undefined {
  const { data } = ownDocument.safeParse(document);
  if (!data) return undefined;
  return Object.values(data.paths).map(({ post }) => {
    const schemaOf = (side: string) => data.components.schemas[`${componentName(post.operationId)}.${side}`];
    return {
      name: post.operationId,
      effect: post['x-effect'],
      aliases: post['x-aliases'],
      authRequired: post['x-auth-required'],
      permissions: post.security[0].bearer,
      spec: { inputSchema: schemaOf('input') ?? {} },
      outputJsonSchema: schemaOf('output'),
    };
  });
}
