// What the benchmarks of a fleet share: worker processes that answer calls, and a PostgreSQL whose CPU time is known.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { startPostgres } from '../test/support/postgres-server.ts';

export const KEY = Buffer.alloc(32, 'bench').toString('base64');
const MS_PER_TICK = 10;

export const sum = (list) => list.reduce((all, each) => all + each, 0);

export function ownCpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);

/** Of a process and all its children, living or ended. Linux only. */
export function cpuMsOf(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return sum(fields.slice(11, 15).map(Number)) * MS_PER_TICK + sum(childrenOf(pid).map(cpuMsOf));
  } catch {
    // It has just ended, and its parent has its time now.
    return 0;
  }
}

export function answerCalls(functions) {
  process.on('message', async ([name, given]) => process.send((await functions[name](given)) ?? null));
  process.on('disconnect', () => process.exit());
  process.send('ready');
}

/** Starts `file` with the argument `--worker`. Returns a function that calls what it gave to `answerCalls`. */
export async function forkWorker(file) {
  const child = fork(file, ['--worker']);
  await once(child, 'message');
  return async (name, given) => {
    if (name === 'leave') return Promise.all([once(child, 'exit'), child.disconnect()]);
    child.send([name, given]);
    return (await once(child, 'message'))[0];
  };
}

export async function withPostgres(use) {
  const server = await startPostgres();
  const client = new pg.Client(server.url);
  await client.connect();
  const value = async (text) => Object.values((await client.query(text)).rows[0] ?? {})[0];
  const pid = Number.parseInt(await value(`SELECT pg_read_file('postmaster.pid')`));
  const count = (status) => value(`SELECT count(*)::int FROM longrein_runs WHERE status = '${status}'`);
  async function until(runs, status) {
    while ((await count(status)) < runs) {
      if (await count('failed')) throw new Error('A run has failed.');
      await sleep(250);
    }
  }
  try {
    return await use({ url: server.url, value, until, cpuMs: () => cpuMsOf(pid) });
  } finally {
    await client.end();
    server.remove();
  }
}

/** Calls `submit` with each number below `count`, 16 at a time. */
export async function submitAll(count, submit) {
  let next = 0;
  async function sender() {
    while (next < count) await submit(next++);
  }
  await Promise.all(Array.from({ length: 16 }, sender));
}
