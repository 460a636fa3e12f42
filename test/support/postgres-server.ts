import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './ports.ts';

const NOBODY = 65_534;

/** The folder of PostgreSQL's server programs: `$PG_BIN`, else where `pg_config` says. */
export function findPostgres() {
  const folder = process.env.PG_BIN ?? spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  return folder && existsSync(join(folder, 'initdb')) ? folder : undefined;
}

/** A throwaway server on loopback, with default durability. */
export async function startPostgres(programs = findPostgres()!) {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(programs, program), ['-D', join(folder, 'data'), ...args], {
      cwd: folder,
      stdio: 'pipe',
      ...user,
    });
  const port = await freePort();
  const options = `-h 127.0.0.1 -p ${port} -k '' -c max_connections=300`;
  const start = () => void run('pg_ctl', '-s', '-w', '-l', join(folder, 'log'), '-o', options, 'start');
  const crash = () => void run('pg_ctl', '-s', '-w', '-m', 'immediate', 'stop');
  run('initdb', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync');
  start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    start,
    crash,
    remove() {
      if (existsSync(join(folder, 'data/postmaster.pid'))) crash();
      rmSync(folder, { recursive: true });
    },
  };
}
