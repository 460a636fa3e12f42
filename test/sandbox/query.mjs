import pg from 'pg';

export default async function query({ a: connectionString }) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  return (await client.query('SELECT 42 AS answer').finally(() => client.end())).rows;
}
