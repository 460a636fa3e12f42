// Measures the realistic agent on PostgreSQL. Usage: npm run bench -- --realistic [ROW...]
// A row is a file in rows/. Its `measure` gets an empty database and the model's address, and returns its lines.
// PEERS_PG_URL names a server to use. Without it, a throwaway one is started.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { startPostgres } from '../../test/support/postgres-server.ts';

const known = readdirSync(join(import.meta.dirname, 'rows')).map((file) => file.replace('.mjs', ''));
const named = process.argv.slice(2).filter((arg) => arg !== '--realistic');
const unknown = named.find((row) => !known.includes(row));
if (unknown) {
  console.error(`There is no row "${unknown}". The rows are: ${known.join(', ')}.`);
  process.exit(1);
}

const server = process.env.PEERS_PG_URL ? undefined : await startPostgres();
const url = server?.url ?? process.env.PEERS_PG_URL;
const admin = new pg.Client(url);
await admin.connect();
const mock = fork(join(import.meta.dirname, 'mock.mjs'), { execArgv: [] });
const [baseUrl] = await once(mock, 'message');
const database = `realistic_${process.pid}`;
const store = Object.assign(new URL(url), { pathname: database }).href;

console.log('| Path | Figure | Goal | From |\n| --- | ---: | ---: | --- |');
try {
  for (const row of named.length > 0 ? named : known) {
    const { measure } = await import(`./rows/${row}.mjs`);
    await admin.query(`CREATE DATABASE ${database}`);
    const lines = await measure({ store, baseUrl }).finally(() =>
      admin.query(`DROP DATABASE ${database} WITH (FORCE)`),
    );
    for (const { path, figure, goal, from } of lines)
      console.log(`| ${path} | ${Number(figure.toFixed(2))} | ${goal} | ${from} |`);
  }
} finally {
  mock.disconnect();
  await admin.end();
  server?.remove();
}
