// `node:sqlite` blocks its thread and cannot be interrupted, even in a worker. In a child process a slow query holds
// up no other run, and can be ended at its deadline.
import { type ChildProcess, fork } from 'node:child_process';
import { extname, join } from 'node:path';
import { ToolError } from '../../../base/errors.ts';
import type { Job, Outcome, ToolDatabase } from './database.ts';
import type { Reply } from './sqlite-host.ts';

const HOST = join(import.meta.dirname, `sqlite-host${extname(import.meta.filename)}`);
const MOST_HOSTS = 4;
const IDLE_MS = 60_000;

function ask(host: ChildProcess, job: Job, signal: AbortSignal): Promise<Reply> {
  return new Promise<Reply>((resolve) => {
    const kill = (): void => void host.kill('SIGKILL');
    const onLost = (): void =>
      end({ problem: 'The SQLite process ended during the call.', retryable: true, outcomeUnknown: !job.readOnly });
    function end(reply: Reply): void {
      host.off('message', end).off('exit', onLost).off('error', onLost);
      signal.removeEventListener('abort', kill);
      resolve(reply);
    }
    signal.addEventListener('abort', kill);
    host.on('message', end).on('exit', onLost).on('error', onLost).send(job);
  });
}

export class SqliteTools implements ToolDatabase {
  readonly #path: string;
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>();
  readonly #waiting: (() => void)[] = [];
  #busy = 0;
  #isClosed = false;

  constructor(path: string) {
    this.#path = path;
  }

  async run(job: Job, signal: AbortSignal): Promise<Outcome> {
    if (this.#busy < MOST_HOSTS) this.#busy++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      if (signal.aborted) throw new ToolError('The database was busy.', { retryable: true });
      const host = this.#take();
      const reply = await ask(host, job, signal);
      this.#keep(host);
      if ('outcome' in reply) return reply.outcome;
      throw reply.outcomeUnknown
        ? new Error(reply.problem)
        : new ToolError(reply.problem, { retryable: reply.retryable });
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#busy--;
    }
  }

  #take(): ChildProcess {
    const host = [...this.#idle.keys()].at(-1);
    if (!host) {
      // In a group of its own, so that Ctrl-C lets a write in flight end.
      const started = fork(HOST, [this.#path], {
        execArgv: ['--no-warnings'],
        serialization: 'advanced',
        detached: true,
      });
      return started.on('error', () => {}).on('disconnect', () => this.#forget(started));
    }
    this.#forget(host);
    host.ref();
    host.channel?.ref();
    return host;
  }

  #keep(host: ChildProcess): void {
    if (this.#isClosed || host.killed || !host.connected) return this.#end(host);
    host.unref();
    host.channel?.unref();
    this.#idle.set(host, setTimeout(() => this.#end(host), IDLE_MS).unref());
  }

  #forget(host: ChildProcess): void {
    clearTimeout(this.#idle.get(host));
    this.#idle.delete(host);
  }

  #end(host: ChildProcess): void {
    this.#forget(host);
    host.kill('SIGKILL');
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const host of this.#idle.keys()) this.#end(host);
  }
}
