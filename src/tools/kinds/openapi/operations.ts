import { isRecord } from '../../../base/json.ts';
import { follow, type OpenApiDocument, type Operation, type Parameter, type RequestBody } from './document.ts';
import { freeName, listIn, mapIn } from './schemas.ts';
import { upgradeOperation } from './swagger.ts';

/** `read` is apart, so that one broken operation can be left out by name. */
export type Listed = { name: string; id: string; tags: string[]; method: string; path: string; read(): Operation };

const METHODS = /^(get|put|post|delete|options|head|patch)$/;

function readOperation(
  document: OpenApiDocument,
  item: Record<string, unknown>,
  method: string,
  path: string,
): Operation {
  const own = item[method] as Partial<Operation>;
  const all = [...listIn(item.parameters), ...listIn(own.parameters)].map((each) => follow<Parameter>(document, each));
  // The operation's own parameter replaces the path's. A name in the path that is declared nowhere is still needed.
  const implied = [...path.matchAll(/\{([^}]+)\}/g)].map(([, name = '']) => ({
    name,
    in: 'path',
    type: 'string',
    schema: { type: 'string' },
  }));
  const parameters = new Map<string, Parameter>([...implied, ...all].map((each) => [`${each.in} ${each.name}`, each]));
  const successes = Object.entries(mapIn(own.responses)).filter(([status]) => status.startsWith('2'));
  const operation: Operation = {
    ...own,
    method: method.toUpperCase(),
    path,
    parameters: [...parameters.values()],
  };
  if (document.swagger) return upgradeOperation(document, operation);
  return {
    ...operation,
    servers: [own.servers, item.servers as Operation['servers'], document.servers].find((servers) => servers?.length),
    requestBody: follow<RequestBody | undefined>(document, own.requestBody),
    produces: successes.flatMap(([, response]) => Object.keys(mapIn(follow(document, response)?.content))),
  };
}

export function listOperations(document: OpenApiDocument): Listed[] {
  const listed = new Map<string, Listed>();
  for (const [path, given] of Object.entries(mapIn(document.paths))) {
    const item = path.startsWith('/') ? mapIn(follow(document, given)) : {};
    for (const [method, operation] of Object.entries(item)) {
      if (!METHODS.test(method) || !isRecord(operation)) continue;
      const id = typeof operation.operationId === 'string' ? operation.operationId : `${method} ${path}`;
      const name = freeName(id, listed);
      const tags = listIn(operation.tags).map(String);
      listed.set(name, {
        name,
        id,
        tags,
        method: method.toUpperCase(),
        path,
        read: () => readOperation(document, item, method, path),
      });
    }
  }
  return [...listed.values()];
}
