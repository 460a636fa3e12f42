import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './ports.ts';

const folderOf = (folder?: string) => (folder && existsSync(join(folder, 'redis-server')) ? folder : undefined);

export const findRedis = () => folderOf(process.env.REDIS_BIN);
/** Valkey's programs also go by Redis's names. */
export const findValkey = () => folderOf(process.env.VALKEY_BIN);

async function until(what: string, isSo: () => Promise<boolean>) {
  for (const endMs = Date.now() + 60_000; !(await isSo().catch(() => false)); await sleep(25)) {
    if (Date.now() > endMs) throw new Error(`Gave up waiting until ${what}.`);
  }
}

/** A throwaway server on loopback. It saves nothing unless told to, so it is empty after a restart. */
export async function startRedis(programs = findRedis()!, settings: string[] = []) {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-redis-'));
  const port = await freePort();
  let server;
  const cli = async (...command: (string | number)[]) =>
    (await promisify(execFile)(join(programs, 'redis-cli'), ['-p', port, ...command].map(String))).stdout.trim();

  /** Resolves once it answers, if only that it is loading. */
  async function start(further: string[] = []) {
    const own = ['--port', String(port), '--bind', '127.0.0.1', '--dir', folder, '--save', ''];
    server = spawn(join(programs, 'redis-server'), [...own, ...settings, ...further], { stdio: 'ignore' });
    await until('Redis answers', async () => (await cli('ping')) !== '');
  }
  /** With `kill -9`. */
  async function stop() {
    if (server?.kill('SIGKILL')) await once(server, 'exit');
    server = undefined;
  }
  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    cli,
    start,
    stop,
    restart: () => stop().then(() => start()),
    freeze: () => void server?.kill('SIGSTOP'),
    thaw: () => void server?.kill('SIGCONT'),
    remove: () => stop().then(() => rmSync(folder, { recursive: true })),
  };
}

/** Three masters, each with a third of the slots. */
export async function startRedisCluster(programs = findRedis()!) {
  const nodes: Awaited<ReturnType<typeof startRedis>>[] = [];
  let firstBus: number | undefined;
  for (const [first, last] of [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ] as const) {
    const bus = await freePort();
    const node = await startRedis(programs, ['--cluster-enabled', 'yes', '--cluster-port', String(bus)]);
    await node.cli('cluster', 'addslotsrange', first, last);
    await node.cli('cluster', 'set-config-epoch', nodes.push(node));
    if (firstBus) await node.cli('cluster', 'meet', '127.0.0.1', nodes[0]!.port, firstBus);
    firstBus ??= bus;
  }
  const all = (act: (node: (typeof nodes)[number]) => unknown) => Promise.all(nodes.map(act)).then(() => {});
  const formed = () =>
    all((node) => until('the cluster is up', async () => (await node.cli('cluster', 'info')).includes('state:ok')));
  const start = () => all((node) => node.start()).then(formed);
  const stop = () => all((node) => node.stop());
  await formed();
  return {
    urls: nodes.map(({ url }) => url),
    nodes,
    start,
    stop,
    restart: () => stop().then(start),
    remove: () => all((node) => node.remove()),
  };
}
