import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { describe, onTestFinished } from 'vitest';
import { describeWith } from './needs.ts';

export const TEST_KEY = Buffer.alloc(32, 'test').toString('base64');

export const postgresUrl = process.env.LONGREIN_TEST_POSTGRES;

/** Removed when the test ends. */
export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function administer(statement: string, server = postgresUrl) {
  const client = new pg.Client(server);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** An empty database, or a copy of one that nobody uses. It is dropped when the test ends. */
export const newPostgres = (original?: string) => newDatabaseOn(postgresUrl!, original);

export async function newDatabaseOn(server: string, original?: string) {
  const name = `test_${randomBytes(6).toString('hex')}`;
  const template = original ? `TEMPLATE ${new URL(original).pathname.slice(1)}` : '';
  await administer(`CREATE DATABASE ${name} ${template}`, server);
  onTestFinished(() => administer(`DROP DATABASE ${name} WITH (FORCE)`, server));
  return Object.assign(new URL(server), { pathname: name }).href;
}

export const newSqlite = async () => join(tempFolder(), 'store.db');

export const describeWithPostgres = (title: string, suite: () => void) =>
  describeWith('PostgreSQL', postgresUrl, title, suite);

/** Runs a suite on both stores. `newStore` gives the location of an empty one. */
export function onEachStore(
  title: string,
  suite: (newStore: () => Promise<string>, kind: 'sqlite' | 'postgres') => void,
) {
  describe(`${title}, on SQLite`, () => suite(newSqlite, 'sqlite'));
  describeWithPostgres(`${title}, on PostgreSQL`, () => suite(newPostgres, 'postgres'));
}
