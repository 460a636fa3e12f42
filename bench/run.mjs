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
const DURABLE = ['dbos', 'restate'];
// Each is [what, measure, the rivals of which the best counts, whether more is better, the least ratio that meets the goal].
const GOALS = [
  ['time per step, 10 steps', 'latency10', DURABLE, false, 4],
  ['time per step, 100 steps', 'latency100', DURABLE, false, 4],
  ['time per step, 100 chunks', 'stream', DURABLE, false, 4],
  ['steps per second, 64 runs', 'throughput', DURABLE, true, 4],
  ['disk per run, 10 steps', 'storage10', ['dbos'], false, 1],
  ['disk per run, 100 steps', 'storage100', ['dbos'], false, 1],
  ['steps per second, 64 runs', 'throughput', ['ai'], true, 2],
  ['cold start (a goal on SQLite)', 'cold', ['ai'], false, 1],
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
  .replace('temporal-local', 'temporal')
  .replaceAll(',', ' ');
execFileSync('bash', [join(source, 'setup.sh'), kit], { stdio: 'inherit', env: { ...process.env, PEERS: folders } });
const port = String(await freePort());
const postgres = (action) =>
  execFileSync(join(kit, 'postgres.sh'), [action, join(kit, 'pg'), port], { encoding: 'utf8' }).trim();
// Restate's server looks for a newer release, so the kit starts it only without a network. That needs root and $PG_BIN.
const isIsolated = peers.includes('restate');
const ownUrl = isIsolated || process.env.PEERS_PG_URL ? undefined : postgres('start');
// The kit cleans up on Ctrl-C, and then so do we.
process.on('SIGINT', () => {});
rmSync(results, { force: true });
const drivers = STORES.flatMap((store) => [
  '--driver',
  `longrein-${store}=${join(import.meta.dirname, `${store}.mjs`)}`,
]);
const kitArgs = [join(kit, 'run.mjs'), '--peers', peers, '--json', results, ...drivers, ...args];
const [program, ...rest] = [...(isIsolated ? [join(kit, 'isolated.sh')] : []), join(kit, 'bin/node'), ...kitArgs];
const env = { PEERS_PG_URL: ownUrl, ...process.env };
process.exitCode = spawnSync(program, rest, { stdio: 'inherit', env }).status ?? 1;
if (ownUrl) postgres('stop');

if (existsSync(results)) {
  const measured = JSON.parse(readFileSync(results, 'utf8')).peers;
  console.log('\n| Times better | than | goal | SQLite | PostgreSQL |\n| --- | --- | ---: | ---: | ---: |');
  for (const [what, measure, rivals, moreIsBetter, goal] of GOALS) {
    const scoreOf = (peer) => measured[peer]?.results[measure] ** (moreIsBetter ? 1 : -1);
    const [best] = rivals.filter(scoreOf).toSorted((a, b) => scoreOf(b) - scoreOf(a));
    const ratios = STORES.map((store) => (scoreOf(`longrein-${store}`) / scoreOf(best)).toFixed(2));
    if (best) console.log(`| ${what} | ${best} | ${goal} | ${ratios.join(' | ')} |`);
  }
}
