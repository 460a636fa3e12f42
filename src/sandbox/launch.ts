// The contract between the sandbox and a platform's way to confine a process.
import type { ChildProcess } from 'node:child_process';
import { LongreinError } from '../base/errors.ts';
import type { Policy } from './policy.ts';
import type { View } from './view.ts';

export type Launch = {
  argv: readonly string[];
  folder: string;
  env: Record<string, string>;
  policy: Policy;
  view: View;
  /** All the CPU time that the process gets, where a rate cannot be held. */
  cpuSeconds: number;
};

export type Limit = 'memory' | 'processes' | 'cpu';

/** An allowed `host:port` that is served under another address inside the sandbox. */
export type Detour = { from: string; host: string; port: number };

export interface Started {
  readonly child: ChildProcess;
  /** Ends the process and all that it started. */
  kill(): void;
  /** Called once the process has ended. Says which limit it ran into. */
  release(): Promise<Limit | undefined>;
  /** The CPU time that the whole tree has used. */
  cpuMs?(): number;
  /** Whether `cpuSeconds` is what limits it. */
  readonly hasCpuBudget?: boolean;
  readonly detours?: readonly Detour[];
  /** A seccomp program that refuses `execve`, for a host to install once it has started. */
  readonly execFilter?: Buffer;
}

/** How a limit is held. `by` is absent when it is not. */
export type Holding = { limit: string; by?: string; advice?: string };

export interface Platform {
  readonly holdings: readonly Holding[];
  start(launch: Launch): Started;
}

export const noSandbox = (problem: string, mend: string): LongreinError =>
  new LongreinError(
    'no_sandbox',
    `This machine has no sandbox: ${problem}`,
    `${mend} A \`module\`, \`process\` or \`python\` entry that you trust can do without, with \`sandbox: false\`.`,
  );

/** For a child that was spawned `detached`. */
export function killGroup({ pid }: ChildProcess): void {
  if (pid !== undefined) killProcess(-pid);
}

export function killProcess(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended by itself.
  }
}
