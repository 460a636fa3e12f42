// Limits on a whole process tree. Groups are made below our own, so whatever limits us still holds.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { codeOf } from '../../base/errors.ts';
import type { Limit } from '../launch.ts';
import type { Policy } from '../policy.ts';

const CONTROLLERS = ['memory', 'cpu', 'pids'] as const;
type Controller = (typeof CONTROLLERS)[number];

/** For each controller that can be had, the folder in which we may make groups. */
export type Parents = Map<Controller, { folder: string; version: 1 | 2 }>;

const PERIOD_US = 100_000;
const OURS = /^longrein-(\d+)-[\da-f]+$/;
const REMOVAL_TRIES = 200;

const newName = (): string => `longrein-${process.pid}-${randomBytes(4).toString('hex')}`;
const read = (file: string): string => (existsSync(file) ? readFileSync(file, 'utf8').trim() : '');
const wordsOf = (file: string): string[] => read(file).split(/\s+/);

function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** Our own group's folder: in the v1 hierarchy of a controller or, without one, in the v2 hierarchy. */
function ownFolder(controller = ''): string | undefined {
  const memberships = read('/proc/self/cgroup').matchAll(/^\d+:([^:]*):(.*)$/gm);
  const path = memberships.find(([, names = '']) => names.split(',').includes(controller))?.[2];
  const mounts = read('/proc/self/mountinfo').matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm);
  const [, root, mountPoint] =
    mounts.find(([, , , type, options = '']) =>
      controller ? type === 'cgroup' && options.split(',').includes(controller) : type === 'cgroup2',
    ) ?? [];
  if (!path || !root || !mountPoint || relative(root, path).startsWith('..')) return undefined;
  return join(mountPoint, relative(root, path));
}

/** In v2, a group hands controllers down only while it holds no process. If we are its only one, we step down. */
function enableControllers(folder: string): Controller[] {
  const offered = CONTROLLERS.filter((name) => wordsOf(join(folder, 'cgroup.controllers')).includes(name));
  if (offered.length === 0) return [];
  succeeds(() => {
    if (read(join(folder, 'cgroup.procs')) === String(process.pid)) {
      mkdirSync(join(folder, 'harness'), { recursive: true });
      writeFileSync(join(folder, 'harness/cgroup.procs'), '0');
    }
    // Asked for together, they are granted or refused together, and a refusal leaves the group as it was.
    if (offered.includes('memory'))
      writeFileSync(join(folder, 'cgroup.subtree_control'), offered.map((name) => `+${name}`).join(' '));
  });
  return offered.filter((name) => wordsOf(join(folder, 'cgroup.subtree_control')).includes(name));
}

/** Also removes the empty groups that a killed harness left. */
function mayMakeGroups(folder: string): boolean {
  const trial = join(folder, newName());
  if (!succeeds(() => mkdirSync(trial))) return false;
  rmdirSync(trial);
  for (const name of readdirSync(folder)) {
    const owner = OURS.exec(name)?.[1];
    if (owner && !existsSync(`/proc/${owner}`)) succeeds(() => rmdirSync(join(folder, name)));
  }
  return true;
}

/** `setting` is the folder of a delegated v2 group, or `off`. */
export function findParents(setting: string | undefined): Parents {
  const parents: Parents = new Map();
  if (setting === 'off') return parents;
  const unified = setting || ownFolder();
  const enabled = unified ? enableControllers(unified) : [];
  for (const controller of CONTROLLERS) {
    const version = enabled.includes(controller) ? 2 : 1;
    const folder = version === 2 ? unified : ownFolder(controller);
    if (folder && mayMakeGroups(folder)) parents.set(controller, { folder, version });
  }
  return parents;
}

/** A name that ends in `?` is missing on a kernel that does not count swap. */
function limitFiles(controller: Controller, version: 1 | 2, policy: Policy): Record<string, string | number> {
  const { memoryBytes, cores, processes } = policy;
  const quotaUs = Math.round(cores * PERIOD_US);
  if (controller === 'pids') return { 'pids.max': processes };
  if (controller === 'cpu')
    return version === 2
      ? { 'cpu.max': `${quotaUs} ${PERIOD_US}` }
      : { 'cpu.cfs_period_us': PERIOD_US, 'cpu.cfs_quota_us': quotaUs };
  return version === 2
    ? { 'memory.max': memoryBytes, 'memory.swap.max?': 0, 'memory.oom.group?': 1 }
    : { 'memory.limit_in_bytes': memoryBytes, 'memory.memsw.limit_in_bytes?': memoryBytes };
}

export class Cgroup {
  readonly #folders = new Set<string>();
  /** A process joins by writing 0 to each of these. */
  readonly doors = new Set<string>();

  constructor(parents: Parents, policy: Policy) {
    const name = newName();
    try {
      for (const [controller, { folder, version }] of parents)
        this.#add(join(folder, name), controller, version, policy);
    } catch (error) {
      this.removeIfEmpty();
      throw error;
    }
  }

  #add(folder: string, controller: Controller, version: 1 | 2, policy: Policy): void {
    mkdirSync(folder, { recursive: true });
    this.#folders.add(folder);
    // Moving one thread by `tasks` skips a global lock that costs milliseconds.
    this.doors.add(join(folder, version === 2 ? 'cgroup.procs' : 'tasks'));
    for (const [name, value] of Object.entries(limitFiles(controller, version, policy))) {
      const file = join(folder, name.replace('?', ''));
      try {
        if (!name.endsWith('?') || existsSync(file)) writeFileSync(file, String(value));
      } catch (error) {
        // v1 refuses a quota above our own, which then is the tighter limit anyway.
        if (name !== 'cpu.cfs_quota_us' || codeOf(error) !== 'EINVAL') throw error;
      }
    }
  }

  limitMet(): Limit | undefined {
    const shows = (names: string[], pattern: RegExp): boolean =>
      this.#folders.values().some((folder) => names.some((name) => pattern.test(read(join(folder, name)))));
    if (shows(['memory.events', 'memory.oom_control'], /^oom_kill [1-9]/m)) return 'memory';
    return shows(['pids.events'], /^max [1-9]/m) ? 'processes' : undefined;
  }

  removeIfEmpty(): boolean {
    for (const folder of this.#folders) if (succeeds(() => rmdirSync(folder))) this.#folders.delete(folder);
    return this.#folders.size === 0;
  }

  /** Killed processes take a moment to leave. */
  async remove(): Promise<void> {
    for (let tries = 0; tries < REMOVAL_TRIES && !this.removeIfEmpty(); tries++) await pause(5);
  }
}
