// What follows from the routes.
import { consolePlugin } from '../../src/app/console/index.ts';
import { describeApi } from '../../src/app/server/openapi.ts';
import { collectRoutes } from '../../src/app/server/routes/routes.ts';
import { PLUGINS } from '../../src/app/wiring.ts';

export const routes = await collectRoutes([...Object.values(PLUGINS), consolePlugin]);

export const openApiDocument = () => `${JSON.stringify(describeApi(routes, ''), null, 2)}\n`;

function operationOf({ name, method, path, body, query, positional, response, produces }) {
  if (!/^\w+(\.\w+)?$/.test(name ?? '')) throw new Error(`${method} ${path} needs a \`name\`, such as 'runs.list'.`);
  const takes = Object.entries({ body, query }).flatMap(([part, schema]) => (schema ? [part] : []));
  const accept = produces && [...(response ? ['application/json'] : []), ...produces].join(', ');
  const operation = { method, path, takes: takes.length > 0 ? takes : undefined, positional, accept };
  return `  ${JSON.stringify(name)}: ${JSON.stringify(operation)},\n`;
}

export const clientOperations = () => `// Generated from the routes by \`npm run reference\`. Do not edit.
export const OPERATIONS = {
${routes
  .filter(({ unlisted }) => !unlisted)
  .map(operationOf)
  .join('')}} as const;
`;
