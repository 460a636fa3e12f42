// Writes the files that are generated from the source. With --check it only says which are stale.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { clientOperations, openApiDocument } from './reference/api.js';
import { commandsPage } from './reference/commands.js';
import { configPage } from './reference/config.js';
import { errorsPage } from './reference/errors.js';
import { llmsText } from './reference/llms.js';
import { metricsPage } from './reference/metrics.js';
import { permissionsPage } from './reference/permissions.js';
import { providersPage } from './reference/providers.js';
import { pythonClient } from './reference/python.js';
import { routesPage } from './reference/routes.js';
import { typesPage } from './reference/types.js';

const files = {
  'docs/reference/commands.md': await commandsPage(),
  'docs/reference/config.md': configPage(),
  'docs/reference/errors.md': errorsPage(),
  'docs/reference/metrics.md': metricsPage(),
  'docs/reference/permissions.md': permissionsPage(),
  'docs/reference/openapi.json': openApiDocument(),
  'docs/reference/providers.md': providersPage(),
  'docs/reference/routes.md': routesPage(),
  'docs/reference/types.md': typesPage(),
  'llms.txt': llmsText(),
  'src/client/operations.ts': clientOperations(),
};
Object.assign(files, pythonClient(JSON.parse(files['docs/reference/openapi.json'])));

for (const [file, text] of Object.entries(files)) {
  const path = join(import.meta.dirname, '..', file);
  if (!process.argv.includes('--check')) writeFileSync(path, text);
  else if (readFileSync(path, 'utf8') !== text) {
    console.error(`${file} is stale. Run \`npm run reference\`.`);
    process.exitCode = 1;
  }
}
