// Writes docs/reference from the source. With --check it only says which pages are stale.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { configPage } from './reference/config.js';
import { errorsPage } from './reference/errors.js';
import { metricsPage } from './reference/metrics.js';

for (const [name, text] of Object.entries({ config: configPage(), errors: errorsPage(), metrics: metricsPage() })) {
  const path = join(import.meta.dirname, `../docs/reference/${name}.md`);
  if (!process.argv.includes('--check')) writeFileSync(path, text);
  else if (readFileSync(path, 'utf8') !== text) {
    console.error(`docs/reference/${name}.md is stale. Run \`npm run reference\`.`);
    process.exitCode = 1;
  }
}
