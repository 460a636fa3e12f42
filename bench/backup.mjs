// Time and peak memory of backup, restore and move, each in a process of its own, for a store and one ten times as large.
// RUNS=1000 node bench/backup.mjs; with PG_BIN set, on PostgreSQL too.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { createHarness, defineTool } from '../dist/bundle/index.js';
import { scriptedModel } from '../dist/bundle/testing.js';
import { findPostgres, startPostgres } from '../test/support/postgres-server.ts';

const RUNS = Number(process.env.RUNS ?? 1000);
const key = randomBytes(32).toString('base64');
const folder = mkdtempSync(join(tmpdir(), 'longrein-bench-'));
const config = join(folder, 'longrein.yaml');
writeFileSync(config, 'store: ${STORE}\nerasures: erasures\n');
const PEAK = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

async function fill(store, runs) {
  const save = defineTool({
    name: 'save',
    description: 'Saves a file.',
    inputSchema: { type: 'object' },
    effect: 'idempotent',
    execute: (_, call) => call.artifacts.put({ name: 'scan.bin', data: randomBytes(30_000) }),
  });
  const model = scriptedModel(({ messages }) => (messages.length > 1 ? 'Saved.' : { calls: [{ name: 'save' }] }));
  const agents = { main: { model: 'model', instructions: 'Save.', tools: ['save'] } };
  const harness = await createHarness({ store, key, models: { model }, tools: [save], agents, log() {} });
  for (let done = 0; done < runs; done += 50)
    await Promise.all(Array.from({ length: 50 }, (_, n) => harness.execute({ input: 'Save', user: { id: `u${n}` } })));
  await harness.close();
}

function measure(store, ...args) {
  const startMs = performance.now();
  // Without a cap, the peak shows how late V8 collects and not what is held.
  const words = [
    '--max-old-space-size=64',
    '--max-semi-space-size=4',
    '--import',
    PEAK,
    join(import.meta.dirname, '../bin/longrein.js'),
    'store',
    ...args,
    '-c',
    config,
  ];
  const output = execFileSync(process.execPath, words, { env: { STORE: store, LONGREIN_KEY: key }, stdio: 'pipe' });
  const peakMb = Math.round(Number(output.toString().trim().split('\n').at(-1)) / 1024);
  return `${((performance.now() - startMs) / 1000).toFixed(1)} s, ${peakMb} MB`;
}

const server = findPostgres() && (await startPostgres());
async function newDatabase(name) {
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return Object.assign(new URL(server.url), { pathname: name }).href;
}

const rows = {};
try {
  for (const runs of [RUNS, 10 * RUNS]) {
    const at = (name) => join(folder, `${runs}-${name}`);
    const note = (what, figure) => ((rows[what] ??= {})[`${runs} runs`] = figure);
    await fill(at('db'), runs);
    note('store', `${Math.round(statSync(at('db')).size / 2 ** 20)} MB`);
    note('backup of SQLite', measure(at('db'), 'backup', at('one')));
    note('restore to SQLite', measure(at('restored'), 'restore', at('one')));
    if (!server) continue;
    const url = await newDatabase(`moved_${runs}`);
    note('move', measure(at('db'), 'move', url));
    note('backup of PostgreSQL', measure(url, 'backup', at('two')));
    note('restore to PostgreSQL', measure(await newDatabase(`restored_${runs}`), 'restore', at('two')));
  }
  console.table(rows);
} finally {
  if (server) server.remove();
  rmSync(folder, { recursive: true });
}
