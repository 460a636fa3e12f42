import { findPostgres, startPostgres } from './postgres-server.ts';

/** Starts one PostgreSQL for all tests, unless LONGREIN_TEST_POSTGRES names a server or none is installed. */
export default async function setup() {
  if (process.env.LONGREIN_TEST_POSTGRES || !findPostgres()) return undefined;
  const server = await startPostgres();
  process.env.LONGREIN_TEST_POSTGRES = server.url;
  return () => server.remove();
}
