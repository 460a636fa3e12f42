// What a confined process may use and see.
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Destination } from './destinations.ts';

/** A tool's `sandbox` key, checked. `memory` is in bytes. */
export type Settings = {
  memory?: number;
  cpu?: number;
  processes?: number;
  read?: readonly string[];
  write?: readonly string[];
  env?: readonly string[];
  network?: readonly Destination[];
  exec?: boolean;
};

export type Policy = {
  memoryBytes: number;
  cores: number;
  /** Threads count too, as they do for the kernel. */
  processes: number;
  read: readonly string[];
  write: readonly string[];
  /** The names of the variables that are passed on. */
  env: readonly string[];
  network: readonly Destination[];
  /** Whether code in a host may start programs. */
  exec: boolean;
};

export const SANDBOX_TIMEOUT_MS = 8000;

/** Relative paths start at `folder`. */
export function policyOf(settings: Settings, folder: string): Policy {
  const { memory = 512 * 2 ** 20, cpu = 1, processes = 64, env = [], network = [], exec = false } = settings;
  const absolute = (paths: readonly string[] = []): string[] =>
    paths.map((path) => resolve(folder, path.replace(/^~(?=\/|$)/, homedir)));
  const [read, write] = [absolute(settings.read), absolute(settings.write)];
  return { memoryBytes: memory, cores: cpu, processes, read, write, env, network, exec };
}

/** Whether nothing that the process does can outlast it, so that its failure surely had no effect. */
export const isSealed = ({ write, network }: Policy): boolean => write.length === 0 && network.length === 0;
