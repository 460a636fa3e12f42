import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { postgresCopier } from '../../src/kernel/stores/backup/postgres.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { BossWakeups } from '../../src/kernel/stores/postgres/wakeups.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { PostgresTools } from '../../src/tools/kinds/sql/postgres.ts';
import { describeWith } from '../support/needs.ts';
import { listen } from '../support/ports.ts';
import { findPostgres } from '../support/postgres-server.ts';
import { describeWithPgBouncer, usePgBouncer, useTlsPostgres } from '../support/routes.ts';
import { administer, describeWithPostgres, newDatabaseOn, newPostgres } from '../support/stores.ts';

const changed = (url, parts) => Object.assign(new URL(url), parts).href;

async function open(url) {
  const log = vi.fn();
  const database = await openDatabase(url, systemClock, undefined, log);
  onTestFinished(() => database.close());
  return { database, log };
}

const refusalOf = (url) =>
  open(url).then(
    () => 'opened',
    (error) => error.message,
  );

/** A new database and a new role that owns it. */
async function ownedByRole(options = '') {
  const username = `role_${crypto.randomUUID().slice(0, 8)}`;
  await administer(`CREATE ROLE ${username} LOGIN PASSWORD 'test' ${options}`);
  onTestFinished(() => administer(`DROP ROLE ${username}`));
  const admin = await newPostgres();
  const name = new URL(admin).pathname.slice(1);
  await administer(`ALTER DATABASE ${name} OWNER TO ${username}`);
  return { admin, name, username, url: changed(admin, { username, password: 'test' }) };
}

/** A relay whose open connections can be made to pass nothing more. New ones work. */
async function forgetfulRelay(url) {
  const { hostname, port } = new URL(url);
  const sockets = [];
  const relay = createServer((near) => {
    const far = connect(Number(port), hostname);
    near.pipe(far).pipe(near);
    sockets.push(...[near, far].map((socket) => socket.on('error', () => {})));
  });
  const host = `127.0.0.1:${await listen(relay)}`;
  onTestFinished(() => (sockets.forEach((socket) => socket.destroy()), void relay.close()));
  return { url: changed(url, { host }), forget: () => sockets.forEach((socket) => socket.unpipe()) };
}

/** What a store does by every route. */
function testRoute(newStore) {
  test('wake-ups, backups and SQL tools reach it too', async () => {
    const url = await newStore();
    const { database, log } = await open(url);
    const wakeups = new BossWakeups({ url, database, clock: systemClock, log });
    const [wake, stop] = [vi.fn(), new AbortController()];
    onTestFinished(() => (stop.abort(), wakeups.close()));
    wakeups.listen('lane', wake, stop.signal);
    wakeups.send({ lane: 'lane', subject: 's' });
    await vi.waitFor(() => expect(wake).toHaveBeenCalledWith('s'), { timeout: 30_000 });

    const copier = await postgresCopier(url);
    await copier.begin('read');
    expect([...(await copier.tables()).keys()]).toContain('longrein_sessions');
    await copier.close();

    const tools = new PostgresTools(url);
    onTestFinished(() => tools.close());
    const statements = [{ text: 'SELECT $1::int', values: [7], isQuery: true }];
    const job = { statements, readOnly: true, rowLimit: 5, deadlineMs: Date.now() + 30_000 };
    expect((await tools.run(job, stop.signal)).rows).toEqual([[7]]);
    expect(log).not.toHaveBeenCalled();
  });

  test('silent connections are replaced, and a slow statement is left to finish', async () => {
    const relay = await forgetfulRelay(await newStore());
    const { database, log } = await open(relay.url);
    await Promise.all([1, 2, 3].map(() => database.query(sql`SELECT pg_sleep(3.5)`)));
    expect(log).not.toHaveBeenCalled();

    relay.forget();
    const answers = await Promise.all([database.query(sql`SELECT 1 AS n`), database.transaction([sql`SELECT 2 AS n`])]);
    expect(answers).toEqual([[{ n: 1 }], [[{ n: 2 }]]]);
    expect(log).toHaveBeenCalledWith(expect.objectContaining({ code: 'store_silent' }));
  });
}

describeWithPostgres('a direct connection', () => {
  testRoute(newPostgres);

  test('prepares a statement under the same name whatever came before it', async () => {
    const url = await newPostgres();
    const [first, second] = [await open(url), await open(url)];
    await second.database.query(sql`SELECT 1`);
    const ownName = sql`SELECT name FROM pg_prepared_statements WHERE statement = current_query()`;
    const names = await first.database.query(ownName);
    expect(names).toHaveLength(1);
    expect(await second.database.query(ownName)).toEqual(names);
  });

  test.each([1, 3])('waits for its own connections when the server allows only %i', async (limit) => {
    const { database } = await open((await ownedByRole(`CONNECTION LIMIT ${limit}`)).url);
    const numbers = Array.from({ length: 60 }, (_, n) => n);
    const ask = (n) => sql`SELECT ${n}::int AS n FROM pg_sleep(0.005)`;
    const answers = numbers.map((n) => (n % 2 ? database.query(ask(n)) : database.transaction([ask(n)])));
    expect((await Promise.all(answers)).flat(2)).toEqual(numbers.map((n) => ({ n })));
  });

  test('names the permission that is missing', async () => {
    const { admin, name, username, url } = await ownedByRole();
    await administer(`ALTER DATABASE ${name} OWNER TO CURRENT_USER; REVOKE CREATE ON SCHEMA public FROM PUBLIC`, admin);
    expect(await refusalOf(url)).toContain('CREATE ON SCHEMA');
    await open(admin);
    expect(await refusalOf(url)).toContain("owns Longrein's tables");
    await administer(`REVOKE CONNECT ON DATABASE ${name} FROM PUBLIC, ${username}`);
    expect(await refusalOf(url)).toContain('GRANT CONNECT');
  });

  test('does not go on in plain text when TLS is required', async () => {
    expect(await refusalOf(`${await newPostgres()}?sslmode=require`)).toContain('Turn TLS on');
  });
});

describeWithPgBouncer('a connection through PgBouncer', () => {
  const pooled = usePgBouncer('max_prepared_statements = 0');
  testRoute(async () => pooled(await newPostgres()));

  test('names a setting that the pooler refuses', async () => {
    expect(await refusalOf(`${pooled(await newPostgres())}?options=-c%20work_mem%3D8MB`)).toContain('ALTER ROLE');
  });
});

describeWithPgBouncer('a PgBouncer in statement mode', () => {
  const pooled = usePgBouncer('pool_mode = statement');
  test('is refused with the mode to set', async () => {
    expect(await refusalOf(pooled(await newPostgres()))).toContain('pool_mode = transaction');
  });
});

describeWith('PostgreSQL', findPostgres(), 'a server that takes only TLS, with a private authority', () => {
  const server = useTlsPostgres();
  const withQuery = (url, query) => changed(url, { search: query.replace(/\w+\.(crt|key)/g, server.file) });
  testRoute(async () => withQuery(await newDatabaseOn(server.url()), 'sslmode=require'));

  test.each([
    ['', '127.0.0.1', 'opened'],
    ['sslmode=allow', '127.0.0.1', 'opened'],
    ['sslmode=prefer', '127.0.0.1', 'opened'],
    ['sslmode=no-verify', '127.0.0.1', 'opened'],
    ['sslmode=require&sslrootcert=ca.crt', 'localhost', 'opened'],
    ['sslmode=verify-ca&sslrootcert=ca.crt', 'localhost', 'opened'],
    ['sslmode=verify-full&sslrootcert=ca.crt', 'localhost', "a name that is in the server's certificate"],
    ['sslmode=verify-full', '127.0.0.1', 'add sslrootcert=FILE'],
    ['ssl=true', '127.0.0.1', 'add sslrootcert=FILE'],
    ['sslmode=require&channel_binding=require', '127.0.0.1', 'add sslrootcert=FILE'],
    ['sslmode=require&sslrootcert=client.crt', '127.0.0.1', 'add sslrootcert=FILE'],
    ['sslmode=prefer&sslrootcert=client.crt', '127.0.0.1', 'add sslrootcert=FILE'],
    ['sslmode=verify-ca', '127.0.0.1', 'needs the certificate of the authority'],
    ['sslrootcert=missing.crt', '127.0.0.1', 'sslrootcert cannot be read'],
    ['sslmode=disable', '127.0.0.1', 'may take only TLS'],
    ['sslmode=required', '127.0.0.1', 'no sslmode "required"'],
  ])('?%s at %s: %s', async (query, hostname, outcome) => {
    expect(await refusalOf(withQuery(changed(server.url(), { hostname }), query))).toContain(outcome);
  });

  test('refuses a list of hosts, and says what to give instead', async () => {
    for (const hosts of ['127.0.0.1:1,127.0.0.1:2', 'ann:a,b@127.0.0.1,127.0.0.2'])
      expect(await refusalOf(`postgres://${hosts}/shop`)).toContain('one address that leads to the primary');
  });

  test('reads the mode from the environment, and lets the URL overrule it', async () => {
    vi.stubEnv('PGSSLMODE', 'verify-full');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await refusalOf(withQuery(server.url(), ''))).toContain('add sslrootcert=FILE');
    expect(await refusalOf(withQuery(server.url(), 'sslmode=require'))).toBe('opened');
  });

  test("takes a client's certificate, and asks for a missing one", async () => {
    await administer('CREATE ROLE certified LOGIN SUPERUSER', server.url());
    const url = changed(server.url(), { username: 'certified' });
    expect(await refusalOf(url)).toContain('sslcert=FILE');
    expect(await refusalOf(withQuery(url, 'sslmode=require&sslcert=client.crt&sslkey=client.key'))).toBe('opened');
  });
});
