import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';
import { LongreinError, messageOf } from '../errors.ts';

/** What a PostgreSQL URL says. `pg` reads `sslmode` otherwise than psql does, so that part is read here. */
export interface Target {
  /** Without the password, for messages. */
  where: string;
  config: pg.ClientConfig;
  /** The ways to connect, in the order to try them. `false` is without TLS. */
  transports: (ConnectionOptions | false)[];
}

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
/** `pg`'s own spellings, as values of `ssl` or `sslmode`. */
const ALIASES = new Map(
  Object.entries({ true: 'verify-full', 1: 'verify-full', false: 'disable', 0: 'disable', 'no-verify': 'require' }),
);

/** The file that the URL or the environment names, else the one in ~/.postgresql if it is there. */
function readTlsFile(setting: string, path: string | undefined, usualName: string): string | undefined {
  const file = path ?? join(homedir(), '.postgresql', usualName);
  if (path === undefined && !existsSync(file)) return undefined;
  try {
    return readFileSync(file, 'utf8');
  } catch (cause) {
    const problem = `PostgreSQL's ${setting} cannot be read: ${messageOf(cause)}.`;
    throw new LongreinError('invalid_config', problem, 'Give the path of a PEM file.', { cause });
  }
}

function transportsOf(query: URLSearchParams): Target['transports'] {
  const setting = (name: string): string | undefined =>
    query.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
  const root = setting('sslrootcert');
  // Who names a certificate does not expect plain text.
  const usual = root || query.has('sslcert') || query.has('sslnegotiation') ? 'verify-full' : 'prefer';
  const written = query.get('sslmode') || query.get('ssl') || process.env.PGSSLMODE || usual;
  const mode = ALIASES.get(written) ?? written;
  if (!MODES.includes(mode)) {
    const problem = `PostgreSQL has no sslmode "${written}".`;
    throw new LongreinError('invalid_config', problem, `Use one of ${MODES.join(', ')}.`);
  }
  if (mode === 'disable') return [false];

  const ca = root === 'system' ? undefined : readTlsFile('sslrootcert', root, 'root.crt');
  if (mode === 'verify-ca' && ca === undefined) {
    throw new LongreinError(
      'invalid_config',
      'sslmode=verify-ca needs the certificate of the authority.',
      'Add sslrootcert=FILE to the URL, or use sslmode=verify-full with a public authority.',
    );
  }
  // `pg` cannot insist on channel binding. A checked name keeps out the same impostor.
  const isBound = query.get('channel_binding') === 'require';
  const checksName = mode === 'verify-full' || root === 'system' || (isBound && ca === undefined);
  const tls: ConnectionOptions = {
    ca,
    cert: readTlsFile('sslcert', setting('sslcert'), 'postgresql.crt'),
    key: readTlsFile('sslkey', setting('sslkey'), 'postgresql.key'),
    crl: readTlsFile('sslcrl', setting('sslcrl'), 'root.crl'),
    passphrase: query.get('sslpassword') ?? undefined,
    rejectUnauthorized: checksName || (ca !== undefined && written !== 'no-verify'),
    ...(!checksName && { checkServerIdentity: () => undefined }),
  };
  if (isBound || root === 'system') return [tls];
  return mode === 'allow' ? [false, tls] : mode === 'prefer' ? [tls, false] : [tls];
}

export function readUrl(url: string): Target {
  const [address = '', ...rest] = url.split('?');
  if (/^[^/]*\/\/(?:[^/]*@)?[^/@]*,[^/@]*(?:\/[^@]*)?$/.test(address)) {
    const hint = 'Give one address that leads to the primary, such as that of HAProxy in front of Patroni.';
    throw new LongreinError('invalid_config', 'The PostgreSQL URL names several hosts.', hint);
  }
  const pairs = rest.join('?').split('&');
  const query = new URLSearchParams(pairs.join('&'));
  const connectionString = `${address}?${pairs.filter((pair) => !pair.startsWith('ssl')).join('&')}`;
  let client: pg.Client;
  try {
    client = new pg.Client(connectionString);
  } catch {
    throw new LongreinError(
      'invalid_config',
      'The PostgreSQL URL cannot be read.',
      'Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with any @, : or / in the password percent-encoded.',
    );
  }
  const config = {
    connectionString,
    sslnegotiation: query.get('sslnegotiation') ?? undefined,
    enableChannelBinding: query.get('channel_binding') === 'require',
  };
  return {
    where: `${client.host}:${client.port}/${client.database}`,
    config: config as pg.ClientConfig,
    transports: client.host.startsWith('/') ? [false] : transportsOf(query),
  };
}
