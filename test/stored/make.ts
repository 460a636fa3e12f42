// Makes the store and the backup of today's format, with the product: `npm run make-stored`. Never remake a released one.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { gzipSync } from 'node:zlib';
import { createHarness } from '../../src/index.ts';
import { FORMAT } from '../../src/kernel/stores/migrations.ts';
import { ANN, shop } from './shop.ts';

async function workUntilKilled(store: string) {
  const harness = await createHarness(
    shop((what) => what === 'charge' && process.kill(process.pid, 'SIGKILL'), { store }),
  );
  await harness.memory.add({ user: ANN, text: 'Prefers delivery on Fridays.' });
  await harness.execute({ input: 'invoice', user: ANN, session: 'finished' });
  await harness.execute({ input: 'refund', user: ANN, session: 'approval' });
  await harness.execute({ workflow: 'order', input: {}, user: ANN, session: 'asleep' });
  await harness.audit.checkpoint();
  await harness.execute({ input: 'charge', user: ANN, session: 'interrupted' });
}

async function make() {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-'));
  const [store, kept] = [join(folder, 'store.db'), join(import.meta.dirname, `format-${FORMAT}`)];
  const { signal } = spawnSync(process.execPath, [import.meta.filename, store], { stdio: 'inherit' });
  if (signal !== 'SIGKILL') throw new Error('The run did not get as far as its write.');
  const database = new DatabaseSync(store);
  database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  database.close();
  writeFileSync(`${kept}.db.gz`, gzipSync(readFileSync(store)));
  writeFileSync(`${kept}.json`, `{ "madeAt": "${new Date().toISOString()}" }\n`);

  rmSync(`${kept}.backup`, { force: true });
  const harness = await createHarness(shop(() => {}, { store }));
  await harness.store.backup(`${kept}.backup`);
  await harness.close();
  rmSync(folder, { recursive: true });
}

await (process.argv[2] ? workUntilKilled(process.argv[2]) : make());
