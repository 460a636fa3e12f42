import pg from 'pg';
import { codeOf, LongreinError, messageOf } from '../errors.ts';

/** PgBouncer gives all its own errors the code 08P01, and Node gives some none, so the text counts too. */
const signOf = (error: unknown): string => `${String(codeOf(error))} ${messageOf(error)}`;

const FULL = /^53300|^08P01 no more connections allowed/;
const NO_TLS = /does not support SSL|error establishing an SSL/;
const ONLY_TLS = /^28000 .*(no encryption|SSL off)|^08P01 (SSL|TLS) required/;
const OTHER_SESSION = /^(26000|42P05)/;

/** The first that matches. */
const HINTS: [RegExp, string][] = [
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID/,
    "Connect by a name that is in the server's certificate, or use sslmode=verify-ca with sslrootcert=FILE.",
  ],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID|REVOKED)/, "Renew the server's certificate, and check this machine's clock."],
  [
    /^(\w*SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|CERT_SIGNATURE_FAILURE)/,
    "The server's certificate is from an authority that is not trusted here. Get that authority's certificate from your provider, and add sslrootcert=FILE to the URL.",
  ],
  [
    /^ERR_OSSL|^ERR_SSL_.*(CERTIFICATE|UNKNOWN_CA)|^28000 .*certificate/,
    'Give a client certificate that the server accepts, with sslcert=FILE and sslkey=FILE in the URL.',
  ],
  [NO_TLS, 'Turn TLS on in the server or its pooler. On a network that you trust, use sslmode=disable.'],
  [ONLY_TLS, 'The server may take only TLS: set sslmode=verify-full in the URL. Otherwise check its pg_hba.conf.'],
  [FULL, 'No connection is free. Raise the limit of the server, the role or the pooler, or run fewer processes.'],
  [/^28P01|^08P01 .*authentication failed|SASL/, 'Check the user and password in the URL.'],
  [/^28000/, "Check the user in the URL, and the server's pg_hba.conf."],
  [/^3D000/, 'Create the database first (`createdb NAME`), or correct its name in the URL.'],
  [/^08P01 no such database/, "Add the database to the pooler's [databases], or correct its name in the URL."],
  [/^08P01 .*statement pooling/, 'Longrein needs transactions. Set pool_mode = transaction in the pooler.'],
  [
    /^08P01 unsupported startup parameter/,
    'The pooler does not pass that setting on. Take it out of the URL, and set it with `ALTER ROLE USER SET`.',
  ],
  [/^08P01 query_wait_timeout/, "The pooler had no free connection to the server. Raise its pool's size."],
  [/^42501 .* for database/, 'Let the user in: `GRANT CONNECT ON DATABASE NAME TO USER`.'],
  [/^42501 .* for schema|^3F000/, 'Let the user create tables: `GRANT USAGE, CREATE ON SCHEMA public TO USER`.'],
  [/^42501/, "Connect as the user that owns Longrein's tables, or join its role: `GRANT OWNER TO USER`."],
  [/^25006/, 'This server or user can only read. Connect to the primary, as a user that may write.'],
  [/^53100/, "Free space on the database's disk. Unfinished runs go on when they are resumed."],
];

export const hintFor = (error: unknown): string | undefined => HINTS.find(([sign]) => sign.test(signOf(error)))?.[1];

export const isFull = (error: unknown): boolean => FULL.test(signOf(error));

/** The server may take the same connection with TLS, or without. A certificate that fails its check is no such case. */
export const refusesTransport = (error: unknown): boolean =>
  [NO_TLS, ONLY_TLS, /^28000 .*pg_hba/].some((sign) => sign.test(signOf(error)));

/** A prepared statement is missing, or is there twice: a pooler has changed the session under the connection. */
export const metOtherSession = (error: unknown): boolean => OTHER_SESSION.test(signOf(error));

/** A lost connection, a restart or a deadlock: one more try on another connection may well work. */
export const mayPass = (error: unknown): boolean =>
  !(error instanceof pg.DatabaseError) || /^(08|57P0|40P01)/.test(error.code ?? '') || metOtherSession(error);

export function unavailable(where: string, cause: unknown): LongreinError {
  if (cause instanceof LongreinError) return cause;
  const hint =
    hintFor(cause) ??
    'Check that the server is up and that the store URL is right. Unfinished runs go on when they are resumed.';
  return new LongreinError('store_unavailable', `PostgreSQL at ${where}: ${messageOf(cause)}.`, hint, { cause });
}
