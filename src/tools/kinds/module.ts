// A function of a JavaScript module as a tool.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, ToolError } from '../../base/errors.ts';
import { nodeHost } from '../../sandbox/node-host.ts';
import { Pool } from '../../sandbox/pool.ts';
import { scriptOf } from '../../sandbox/revision-code.ts';
import { isFolder } from '../../sandbox/view.ts';
import { Stopped, type Worker } from '../../sandbox/worker.ts';
import type { CallContext } from '../tool.ts';
import type { Implementation, KindContext } from './kind.ts';
import { type ConfinedTool, type Job, ownerOf, Supervisor } from './process/supervise.ts';

/** With `once`, for code that a model wrote, a worker serves a single call. */
type Config = { path: string; export?: string; once?: boolean };

const NOBODY = '';

export const HIDDEN_FILE_HINT =
  "the sandbox hides it. List it under `sandbox.read`, or move the tool's files into a folder of their own.";

/** One call of a hosted function, whatever its language. `release` gets the worker when the call has ended. */
export function hostedJob(worker: Worker, name: string, args: unknown, call: CallContext, release: () => void): Job {
  const { user, runId, session, idempotencyKey, deadlineMs } = call;
  async function run(): Promise<unknown> {
    await worker.loaded.catch((error: unknown) => {
      const cause = `${error instanceof Stopped ? 'it ' : ''}${messageOf(error)}`;
      // The disk is not asked, since sandboxed code could then learn which hidden files exist.
      const hint = cause.startsWith('Cannot find module') ? `\nIf that file exists, ${HIDDEN_FILE_HINT}` : '';
      throw new ToolError(`${name} could not be loaded: ${cause}${hint}`);
    });
    return worker.call(args, { user, runId, session, idempotencyKey, deadlineMs }, call.artifacts);
  }
  return { done: run().finally(release), stop: (fault) => void worker.stop(fault) };
}

async function importTrusted(path: string, name: string, context: KindContext): Promise<Implementation['execute']> {
  const module = (await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw context.wrong(
      `${path} could not be loaded: ${messageOf(error)}`,
      'Run it with `node` to see the whole error.',
    );
  })) as Record<string, unknown>;
  if (typeof module[name] === 'function') return module[name] as Implementation['execute'];
  throw context.wrong(`${path} has no function as its export "${name}".`, 'Export one that takes (args, call).');
}

export async function implementModule(
  config: Config,
  tool: ConfinedTool,
  context: KindContext,
): Promise<Implementation> {
  const { export: name = 'default', once } = config;
  const path = resolve(context.folder, config.path);
  if (!existsSync(path) || isFolder(path))
    throw context.wrong(
      `${tool.name} names ${config.path}, which is no file.`,
      `A relative path starts at ${context.folder}.`,
    );
  const effect = tool.effect ?? 'write';
  const supervisor = new Supervisor(tool, context);
  const { policy, timeoutMs } = supervisor;
  if (!policy) return { effect, execute: await importTrusted(path, name, context) };

  const pool = new Pool(() => {
    const script = scriptOf(path, context.code);
    return { program: nodeHost(script, context.folder, policy), path: script.path, export: name, policy, timeoutMs };
  });
  async function start(args: unknown, call: CallContext): Promise<Job> {
    // A module whose code has changed gets new workers.
    const owner = once ? NOBODY : `${ownerOf(call)} ${scriptOf(path, context.code).version}`;
    const worker = await pool.take(owner);
    return hostedJob(worker, tool.name, args, call, () => {
      if (!once) return pool.giveBack(owner, worker);
      pool.discard(worker);
      // If it cannot be started, the next call will say why.
      pool.warmUp(NOBODY).catch(() => {});
    });
  }
  return {
    effect,
    timeoutMs,
    execute: (args, call) => supervisor.run(call, () => start(args, call)),
    close: () => pool.close(),
  };
}
