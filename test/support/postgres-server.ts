import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './ports.ts';

const NOBODY = 65_534;

/** The folder of PostgreSQL's server programs: `$PG_BIN`, else where `pg_config` says. */
export function findPostgres() {
  const folder = process.env.PG_BIN ?? spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  return folder && existsSync(join(folder, 'initdb')) ? folder : undefined;
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export const serverUser = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

export function serverFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-pg-'));
  if (serverUser) chownSync(folder, serverUser.uid, serverUser.gid);
  return folder;
}

/** Writes a private authority's ca.crt, and the server.crt and client.crt that it signed, each with its key. */
export function makeCertificates(folder: string) {
  const make = (name: string, subject: string, more = '') => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 ${key} -out ${name}.crt -subj /CN=${subject} ${more}`.trim().split(' ');
    execFileSync('openssl', args, { cwd: folder, stdio: 'pipe', ...serverUser });
  };
  make('ca', 'authority');
  make('server', 'server', '-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1');
  make('client', 'certified', '-CA ca.crt -CAkey ca.key');
}

/**
 * A throwaway server on loopback, with default durability. With `tls` it takes nothing else, its certificates are in
 * `folder`, and the role `certified` needs the client's.
 */
export async function startPostgres(programs = findPostgres()!, { tls = false } = {}) {
  const folder = serverFolder();
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(programs, program), ['-D', join(folder, 'data'), ...args], {
      cwd: folder,
      stdio: 'pipe',
      ...serverUser,
    });
  const port = await freePort();
  const secure = '-c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key -c ssl_ca_file=../ca.crt';
  const options = `-h 127.0.0.1 -p ${port} -k '' -c max_connections=300 ${tls ? secure : ''}`;
  const start = () => void run('pg_ctl', '-s', '-w', '-l', join(folder, 'log'), '-o', options, 'start');
  const crash = () => void run('pg_ctl', '-s', '-w', '-m', 'immediate', 'stop');
  run('initdb', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync');
  if (tls) {
    makeCertificates(folder);
    writeFileSync(join(folder, 'data/pg_hba.conf'), 'hostssl all certified all cert\nhostssl all all all trust\n');
  }
  start();
  return {
    folder,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    run,
    start,
    crash,
    remove() {
      if (existsSync(join(folder, 'data/postmaster.pid'))) crash();
      rmSync(folder, { recursive: true });
    },
  };
}
