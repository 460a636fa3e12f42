// The ways in which a hosted PostgreSQL is reached: through a real PgBouncer, and over TLS with a private authority.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { describeInCi, describeWith } from './needs.ts';
import { freePort } from './ports.ts';
import { findPostgres, serverFolder, serverUser, startPostgres } from './postgres-server.ts';
import { newDatabaseOn, newPostgres, onEachStore, postgresUrl } from './stores.ts';

export const describeWithPgBouncer = (title: string, suite: () => void) =>
  describeWith('PgBouncer and PostgreSQL', process.env.PGBOUNCER_BIN && postgresUrl, title, suite);

/** A PgBouncer in transaction mode for this suite. Returns what turns a direct URL into one through it. */
export function usePgBouncer(settings = '') {
  let port: number;
  beforeAll(async () => {
    const folder = serverFolder();
    const server = new URL(postgresUrl!);
    const password = server.password && `password=${decodeURIComponent(server.password)}`;
    port = await freePort();
    const lines = [
      '[databases]',
      `* = host=${server.hostname} port=${server.port || 5432} user=${server.username} ${password}`,
      '[pgbouncer]\nlisten_addr = 127.0.0.1\nunix_socket_dir =\nauth_type = any\npool_mode = transaction',
      `listen_port = ${port}`,
      // Few sessions, taken in turn, so that a client keeps meeting another.
      'default_pool_size = 4\nserver_round_robin = 1',
      settings,
    ];
    writeFileSync(join(folder, 'pgbouncer.ini'), lines.join('\n'));
    const child = spawn(process.env.PGBOUNCER_BIN!, ['pgbouncer.ini'], { cwd: folder, ...serverUser });
    const exited = once(child, 'close');
    let said = '';
    await new Promise<void>((resolve, reject) => {
      child.stderr.on('data', (text) => (said += text).includes('process up') && resolve());
      exited.then(() => reject(new Error(`PgBouncer did not start: ${said}`)), reject);
    });
    return async () => {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true });
    };
  });
  return (direct: string) => Object.assign(new URL(direct), { host: `127.0.0.1:${port}` }).href;
}

/** A server for this suite that takes only TLS. */
export function useTlsPostgres() {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (server = await startPostgres(findPostgres(), { tls: true })));
  afterAll(() => server.remove());
  const file = (name: string) => join(server.folder, name);
  return { file, url: () => `${server.url}?sslmode=verify-full&sslrootcert=${file('ca.crt')}` };
}

/** Like `onEachStore`, and by each of these ways too. The last two repeat it only in CI. */
export function onEachRoute(title: string, suite: Parameters<typeof onEachStore>[1]) {
  const throughPgBouncer = (most: number) =>
    describeWithPgBouncer(`${title}, through PgBouncer with max_prepared_statements = ${most}`, () => {
      const pooled = usePgBouncer(`max_prepared_statements = ${most}`);
      suite(async () => pooled(await newPostgres()), 'postgres');
    });
  onEachStore(title, suite);
  throughPgBouncer(0);
  describeInCi(`${title}, by further routes`, () => {
    throughPgBouncer(200);
    describeWith('PostgreSQL', findPostgres(), 'over TLS', () => {
      const server = useTlsPostgres();
      suite(() => newDatabaseOn(server.url()), 'postgres');
    });
  });
}
