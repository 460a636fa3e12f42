// Runs the benchmark kit in ../shared/peers with Longrein on both stores, then prints the ratios that the goals name.
// Arguments go to the kit's run.mjs, as in: npm run bench -- --quick --peers dbos,ai
// With --realistic, it runs realistic/run.mjs instead.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { freePort } from '../test/support/ports.ts';

const DEFAULT_PEERS = 'dbos,ai,floor-sqlite,floor-postgres';
const STORES = ['sqlite', 'postgres'];
// Each is [what, measure, rival, whether more is better, the least ratio that meets the goal].
const GOALS = [
  ['time per step, 10 steps', 'latency10', 'dbos', false, 4],
  ['time per step, 100 steps', 'latency100', 'dbos', false, 4],
  ['time per step, 100 chunks', 'stream', 'dbos', false, 4],
  ['steps per second, 64 runs', 'throughput', 'dbos', true, 4],
  ['disk per run, 10 steps', 'storage10', 'dbos', false, 1],
  ['disk per run, 100 steps', 'storage100', 'dbos', false, 1],
  ['steps per second, 64 runs', 'throughput', 'ai', true, 2],
  ['cold start (a goal on SQLite)', 'cold', 'ai', false, 1],
];

if (process.argv.includes('--realistic')) {
  await import('./realistic/run.mjs');
  process.exit();
}

const source = join(import.meta.dirname, '../../shared/peers');
if (!existsSync(source)) {
  console.error('The benchmark needs the kit of peers in ../shared/peers, beside this project.');
  process.exit(1);
}
const kit = join(tmpdir(), 'longrein-peers');
const args = process.argv.slice(2);
const { values } = parseArgs({ args, strict: false, options: { peers: { type: 'string' }, json: { type: 'string' } } });
const peers = values.peers ?? DEFAULT_PEERS;
const results = values.json ?? join(kit, 'results.json');

const folders = peers
  .replace('langgraph-delta', 'langgraph-sqlite')
  .replace('mastra-durable', 'mastra')
  .replaceAll(',', ' ');
execFileSync('bash', [join(source, 'setup.sh'), kit], { stdio: 'inherit', env: { ...process.env, PEERS: folders } });
const port = String(await freePort());
const postgres = (action) =>
  execFileSync(join(kit, 'postgres.sh'), [action, join(kit, 'pg'), port], { encoding: 'utf8' }).trim();
const url = process.env.PEERS_PG_URL ?? postgres('start');
// The kit cleans up on Ctrl-C, and then so do we.
process.on('SIGINT', () => {});
rmSync(results, { force: true });
const drivers = STORES.flatMap((store) => [
  '--driver',
  `longrein-${store}=${join(import.meta.dirname, `${store}.mjs`)}`,
]);
const kitArgs = [join(kit, 'run.mjs'), '--pg', url, '--peers', peers, '--json', results, ...drivers, ...args];
process.exitCode = spawnSync(join(kit, 'bin/node'), kitArgs, { stdio: 'inherit' }).status ?? 1;
if (!process.env.PEERS_PG_URL) postgres('stop');

if (existsSync(results)) {
  const measured = JSON.parse(readFileSync(results, 'utf8')).peers;
  console.log('\n| Times better | than | goal | SQLite | PostgreSQL |\n| --- | --- | ---: | ---: | ---: |');
  for (const [what, measure, rival, moreIsBetter, goal] of GOALS) {
    const theirs = measured[rival]?.results[measure];
    const ratios = STORES.map(
      (store) => (measured[`longrein-${store}`].results[measure] / theirs) ** (moreIsBetter ? 1 : -1),
    );
    if (theirs)
      console.log(`| ${what} | ${rival} | ${goal} | ${ratios.map((ratio) => ratio.toFixed(2)).join(' | ')} |`);
  }
}
