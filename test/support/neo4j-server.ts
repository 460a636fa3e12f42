import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import neo4j from 'neo4j-driver';
import { freePort } from './ports.ts';

const PASSWORD = 'p@ss/word';

export const findNeo4j = (jars = process.env.NEO4J_JARS) => (jars && existsSync(jars) ? jars : undefined);

/** A throwaway Community server on loopback, with Bolt and a password. */
export async function startNeo4j() {
  const [home, port] = [mkdtempSync(join(tmpdir(), 'longrein-neo4j-')), await freePort()];
  const settings = {
    'server.bolt.listen_address': `127.0.0.1:${port}`,
    'server.bolt.advertised_address': `127.0.0.1:${port}`,
    'server.bolt.enabled': true,
    'server.http.enabled': false,
    'server.memory.pagecache.size': '32m',
    'db.tx_log.preallocate': false,
    'dbms.usage_report.enabled': false,
  };
  const lines = Object.entries(settings).map((pair) => pair.join('='));
  writeFileSync(join(home, 'neo4j.conf'), lines.join('\n'));
  const jvm = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', join(findNeo4j()!, '*')];
  const main = ['org.neo4j.server.CommunityEntryPoint', `--home-dir=${home}`, `--config-dir=${home}`, '--console-mode'];
  const server = spawn('java', [...jvm, ...main], { cwd: home });
  const kill = () => server.kill('SIGKILL');
  process.once('exit', kill);
  let output = '';
  await new Promise((resolve, reject) => {
    server.stdout.on('data', (chunk) => (output += chunk).includes('Started.') && resolve(undefined));
    server.stderr.on('data', (chunk) => (output += chunk));
    server.once('error', reject).once('exit', () => reject(new Error(`Neo4j ended: ${output}`)));
  });

  const connect = (password: string) => neo4j.driver(`bolt://127.0.0.1:${port}`, neo4j.auth.basic('neo4j', password));
  const first = connect('neo4j');
  await first.executeQuery(`ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO '${PASSWORD}'`, {}, { database: 'system' });
  await first.close();
  const driver = connect(PASSWORD);
  return {
    port,
    urlAt: (at = port, scheme = 'bolt') => `${scheme}://neo4j:${encodeURIComponent(PASSWORD)}@127.0.0.1:${at}`,
    cypher: async (query: string) => (await driver.executeQuery(query)).records.map((record) => record.toObject()),
    async remove() {
      await driver.close();
      if (kill()) await once(server, 'exit');
      rmSync(home, { recursive: true });
    },
  };
}
