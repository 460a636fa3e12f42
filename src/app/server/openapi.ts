// The OpenAPI document, from the schemas that validate the requests.
import * as z from 'zod';
import type { HttpRoute } from '../../kernel/plugin/route.ts';
import { problem } from '../../kernel/plugin/schemas.ts';

type Fields = Record<string, unknown>;

const operationIdOf = ({ method, path }: HttpRoute): string =>
  method.toLowerCase() +
  path
    .replace('/v1', '')
    .replaceAll(':', 'by/')
    .replaceAll(/[^a-z]+([a-z])/gi, (_, letter: string) => letter.toUpperCase());

/** A later version's answers may have more fields. */
function mayGrow({ jsonSchema }: { jsonSchema: Fields }): void {
  if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
}

export function describeApi(routes: readonly HttpRoute[], basePath: string): Fields {
  const schemas: Fields = {};

  /** Schemas with an `id` become components. */
  function schemaOf(schema: z.core.$ZodType, io: 'input' | 'output'): Fields {
    const made = JSON.stringify(
      z.toJSONSchema(z.object({ it: schema }), {
        io,
        unrepresentable: 'any',
        ...(io === 'output' && { override: mayGrow }),
      }),
    );
    const { $defs, properties } = JSON.parse(made.replaceAll('"#/$defs/', '"#/components/schemas/')) as {
      $defs?: Fields;
      properties: { it: Fields };
    };
    Object.assign(schemas, $defs);
    return properties.it;
  }

  const parametersOf = (place: 'path' | 'query', shape: z.ZodRawShape = {}) =>
    Object.entries(shape).map(([name, schema]) => ({
      name,
      in: place,
      required: !z.safeParse(schema, undefined).success,
      schema: schemaOf(schema, 'output'),
    }));

  function operationOf(route: HttpRoute): Fields {
    const { summary, params, query, headers = {}, body, response, produces = [], empty = [] } = route;
    const content = {
      ...(response && { 'application/json': { schema: schemaOf(response, 'output') } }),
      ...Object.fromEntries(produces.map((type) => [type, {}])),
    };
    const refusal = {
      'application/problem+json': { schema: schemaOf(problem, 'output') },
      ...(route.hasOwnErrors && { 'application/json': {} }),
    };
    return {
      operationId: route.name ?? operationIdOf(route),
      ...(route.positional && { 'x-positional': route.positional }),
      summary,
      ...(route.open ? { security: [] } : route.permission && { description: `Needs \`${route.permission}\`.` }),
      parameters: [
        ...parametersOf('path', params),
        ...parametersOf('query', query),
        ...Object.entries(headers).map(([name, description]) => ({
          name,
          description,
          in: 'header',
          schema: { type: 'string' },
        })),
      ],
      ...(body && {
        requestBody: {
          required: !body.safeParse({}).success,
          content: { 'application/json': { schema: schemaOf(body, 'input') } },
        },
      }),
      responses: {
        '2XX': { description: 'Success.', ...(Object.keys(content).length > 0 && { content }) },
        ...Object.fromEntries(empty.map((status) => [status, { description: 'There is nothing to send.' }])),
        default: { description: 'What went wrong, and what to try.', content: refusal },
      },
    };
  }

  const paths: Record<string, Fields> = {};
  for (const route of routes.filter(({ unlisted }) => !unlisted))
    (paths[route.path.replaceAll(/:(\w+)/g, '{$1}')] ??= {})[route.method.toLowerCase()] = operationOf(route);
  return {
    openapi: '3.1.0',
    info: { title: 'Longrein', version: '1' },
    servers: [{ url: basePath || '/' }],
    security: [{ bearer: [] }],
    paths,
    components: { schemas, securitySchemes: { bearer: { type: 'http', scheme: 'bearer', bearerFormat: 'JWT' } } },
  };
}
