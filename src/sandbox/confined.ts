// One process in the sandbox, from its start to the reason for its end.
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import { guestScript } from './guests.ts';
import { killGroup, type Limit, type Started } from './launch.ts';
import { findPlatform } from './platform.ts';
import type { Policy } from './policy.ts';
import { type Needs, needsOfCode, needsOfProgram, viewOf } from './view.ts';

export type Program = {
  argv: readonly string[];
  folder: string;
  needs: readonly Needs[];
  env?: Record<string, string>;
};

/** `code` is 128 and the signal's number for a process that was killed. */
export type Ending = { code: number; limit?: Limit; errors: string };

const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin';
const KEPT_ERROR_CHARS = 2000;
const OUT_OF_MEMORY = /out of memory|Cannot allocate memory|MemoryError/;

export class Confined {
  readonly stdin: Socket;
  readonly stdout: Socket;
  /** Resolves when the whole tree has ended and its output has been read. */
  readonly ended: Promise<Ending>;
  readonly started: Started;
  #errors = '';

  constructor(started: Started) {
    const { child } = started;
    // Without its pipes, as when this process is out of files, a child only reports an error.
    child.on('error', (error) => (this.#errors += error.message));
    if (!child.stdout) {
      void started.release();
      throw new Error('A process could not be started: too many files are open.');
    }
    this.started = started;
    this.stdin = (child.stdin as Socket).on('error', () => {});
    this.stdout = child.stdout as Socket;
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.#errors = (this.#errors + text).slice(-KEPT_ERROR_CHARS);
    });
    this.ended = this.#awaitEnd();
  }

  async #awaitEnd(): Promise<Ending> {
    const { child } = this.started;
    // The child's own `close` never comes once its IPC channel has been disconnected from this side.
    const ends = [child.stdout, child.stderr].map((stream) => new Promise((resolve) => stream?.once('close', resolve)));
    await Promise.all([...ends, new Promise((resolve) => child.once('exit', resolve).once('error', resolve))]);
    this.stdin.destroy();
    const code = child.exitCode ?? 128 + constants.signals[child.signalCode ?? 'SIGKILL'];
    let limit = await this.started.release();
    if (code === 128 + constants.signals.SIGXCPU) limit ??= 'cpu';
    if (code !== 0 && OUT_OF_MEMORY.test(this.#errors)) limit ??= 'memory';
    return { code, limit, errors: this.#errors.trim().toWellFormed() };
  }

  forgetErrors(): void {
    this.#errors = '';
  }

  kill(): Promise<Ending> {
    this.keepsUsAlive(true);
    this.started.kill();
    return this.ended;
  }

  /** An idle worker must not keep the harness's process from ending. */
  keepsUsAlive(keeps: boolean): void {
    const { child } = this.started;
    const pipes = [this.stdin, this.stdout, child.stderr as Socket].filter((pipe) => !pipe.destroyed);
    for (const handle of [child, ...pipes]) handle[keeps ? 'ref' : 'unref']();
  }
}

export async function confine(program: Program, policy: Policy, cpuSeconds: number): Promise<Confined> {
  const platform = await findPlatform();
  const forNetwork =
    policy.network.length > 0 ? [needsOfProgram(process.execPath), needsOfCode(guestScript('listen'))] : [];
  const view = viewOf(policy, [...program.needs, ...forNetwork]);
  const passed = policy.env.flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]]));
  const env = {
    PATH: `${SYSTEM_PATH}:${dirname(process.execPath)}`,
    LANG: 'C.UTF-8',
    // Or a confined tool would live in another day than the program.
    TZ: process.env.TZ ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    ...(policy.network.length > 0 && { NODE_USE_ENV_PROXY: '1' }),
    ...program.env,
    ...(Object.fromEntries(passed) as Record<string, string>),
  };
  return new Confined(platform.start({ ...program, env, policy, view, cpuSeconds: Math.ceil(cpuSeconds) }));
}

/** For trusted code: only the deadline holds. */
export function startUnconfined({ argv: [command = '', ...words], folder }: Program): Confined {
  const child = spawn(command, words, { cwd: folder, detached: process.platform !== 'win32' });
  const kill = (): void => {
    killGroup(child);
    child.kill('SIGKILL');
  };
  child.once('exit', kill);
  return new Confined({ child, kill, release: () => Promise.resolve(undefined) });
}

export function explain({ code, limit, errors }: Ending, policy: Policy | undefined): string {
  const details = errors ? `\n${errors}` : '';
  if (!policy || !limit) return `ended with exit code ${code}.${details}`;
  if (limit === 'memory') return `was stopped at its memory limit of ${Math.round(policy.memoryBytes / 2 ** 20)} MB.`;
  if (limit === 'cpu') return `was stopped when it had used up its CPU time.`;
  return `reached its limit of ${policy.processes} processes and threads.${details}`;
}
