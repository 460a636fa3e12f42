// The `@tool` functions of a Python file.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { policyOf, type Settings } from '../../sandbox/policy.ts';
import { Pool } from '../../sandbox/pool.ts';
import { findPython, inspectPython, type Python, pythonHost } from '../../sandbox/python-host.ts';
import { scriptOf } from '../../sandbox/revision-code.ts';
import { findProgram, isFolder } from '../../sandbox/view.ts';
import { type Hosted, Stopped, Worker } from '../../sandbox/worker.ts';
import { type Approval, type CallContext, DEFAULT_TIMEOUT_MS, type Reconciliation } from '../tool.ts';
import type { KindContext, SourcedTool, ToolSource } from './kind.ts';
import { HIDDEN_FILE_HINT, hostedJob } from './module.ts';
import { ownerOf, Supervisor } from './process/supervise.ts';

export type PythonEntry = {
  python: { path: string; interpreter?: string };
  sandbox?: Settings | boolean;
  timeout?: number;
  overrides?: Record<string, { timeout?: number }>;
};

type Role = 'execute' | 'reconcile' | 'when';

/** `checks` names the functions that the tool has besides its own. */
type Listed = Omit<SourcedTool, 'execute' | 'timeout' | 'approval'> & {
  timeout?: number;
  approval?: Approval<unknown>;
  checks: Role[];
};

type Host = (name: string, timeoutMs: number) => Hosted;

const LISTING_MS = 60_000;

async function openPython({ interpreter }: PythonEntry['python'], context: KindContext): Promise<Python> {
  const { folder } = context;
  const program = interpreter ? findProgram(interpreter, folder) : findPython(folder);
  const hint =
    'Make an environment with `python3 -m venv .venv`, then run `.venv/bin/pip install ./node_modules/longrein/python`.';
  if (!program) throw context.wrong(`there is no Python${interpreter ? ` at ${interpreter}` : ''}.`, hint);
  const python = await inspectPython(program, folder).catch((error: unknown) => {
    throw context.wrong(`${program} does not run as Python 3.10 or later: ${messageOf(error)}`, hint);
  });
  // A new environment would not help where the config names the interpreter.
  const install = `Run \`${program} -m pip install ./node_modules/longrein/python\`.`;
  if (!python.home) throw context.wrong(`${program} has no package "longrein".`, interpreter ? install : hint);
  return python;
}

function loadingHint(cause: string, { isTrusted, program, path }: Hosted): string {
  const missing = /No module named '(\w+)'/.exec(cause)?.[1];
  const beside = missing && [`${missing}.py`, missing].find((name) => existsSync(resolve(path, '..', name)));
  if (beside && !isTrusted) return `${beside} is there, but ${HIDDEN_FILE_HINT}`;
  if (cause.includes('ModuleNotFoundError'))
    return `Install it with \`${program.argv[0]} -m pip install\`, or put it beside the file. PYTHONPATH is not read.`;
  if (isTrusted || !/KeyError|FileNotFoundError|PermissionError|OSError|Connection|memory/.test(cause))
    return 'Mend the file, and start again.';
  return 'The file is imported in its sandbox: give it what it needs under `sandbox`, as `read`, `write`, `env`, `network` or `memory`.';
}

async function listTools(hosted: Hosted, context: KindContext): Promise<Listed[]> {
  const worker = await Worker.start(hosted);
  const timer = setTimeout(() => void worker.stop(`took over ${LISTING_MS / 1000} s.`), LISTING_MS);
  try {
    return (await worker.loaded) as Listed[];
  } catch (error) {
    if (error instanceof LongreinError) throw error;
    const cause = error instanceof Stopped ? `it ${error.message}` : (worker.trace ?? messageOf(error));
    throw context.wrong(`${hosted.path} could not be loaded: ${cause}`, loadingHint(cause, hosted));
  } finally {
    clearTimeout(timer);
    await worker.stop();
  }
}

function adopt(listed: Listed, entry: PythonEntry, path: string, host: Host, context: KindContext) {
  const { checks, ...declared } = listed;
  const { name, approval } = declared;
  const timeout = entry.overrides?.[name]?.timeout ?? entry.timeout ?? listed.timeout ?? DEFAULT_TIMEOUT_MS;
  const supervisor = new Supervisor({ name, inputSchema: {}, sandbox: entry.sandbox, timeout }, context);
  const pool = new Pool(() => host(name, timeout));

  const run = (role: Role, args: unknown, call: CallContext) =>
    supervisor.run(call, async () => {
      // A file whose code has changed gets new workers.
      const owner = `${ownerOf(call)} ${scriptOf(path, context.code).version}`;
      const worker = await pool.take(owner);
      return hostedJob(worker, name, { role, args }, call, () => {
        const { trace } = worker;
        if (trace)
          context.log({ level: 'error', code: 'tool_raised', message: `${name}: ${trace}`, runId: call.runId });
        pool.giveBack(owner, worker);
      });
    });

  // A check runs before the call has a deadline, or after it has passed.
  const check = (role: Role, args: unknown, call: CallContext) =>
    run(role, args, { ...call, deadlineMs: context.clock.nowMs() + timeout });

  const tool: SourcedTool = { ...declared, timeout, execute: (args, call) => run('execute', args, call) };
  if (checks.includes('when'))
    tool.approval = { ...approval, when: async (args, call) => (await check('when', args, call)) !== false };
  if (checks.includes('reconcile'))
    tool.reconcile = (args, call) => check('reconcile', args, call) as Promise<Reconciliation>;
  return { tool, pool };
}

export async function openPythonFile(entry: PythonEntry, context: KindContext): Promise<ToolSource> {
  const { folder } = context;
  const path = resolve(folder, entry.python.path);
  if (!existsSync(path) || isFolder(path))
    throw context.wrong(`${entry.python.path} is no file.`, `A relative path starts at ${folder}.`);
  const python = await openPython(entry.python, context);
  const policy = policyOf(typeof entry.sandbox === 'object' ? entry.sandbox : {}, folder);
  const isTrusted = entry.sandbox === false;
  const host: Host = (name, timeoutMs) => {
    const script = scriptOf(path, context.code);
    const program = pythonHost(python, script, folder, policy);
    return { program, path: script.path, export: name, policy, timeoutMs, isTrusted };
  };
  const adopted = (await listTools(host('', LISTING_MS), context)).map((it) => adopt(it, entry, path, host, context));
  return {
    tools: adopted.map(({ tool }) => tool),
    async close() {
      await Promise.all(adopted.map(({ pool }) => pool.close()));
    },
  };
}
