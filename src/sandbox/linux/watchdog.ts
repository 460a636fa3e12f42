// Without cgroups, an rlimit holds for each process alone, and the one on processes not for root. This adds them up.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import type { Limit } from '../launch.ts';
import type { Policy } from '../policy.ts';

const WATCH_INTERVAL_MS = 25;

function statusOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/** The /proc folders of a sandbox's processes. `initPid` is the first of them. */
function processesOf(initPid: number): string[] {
  const proc = `/proc/${initPid}/root/proc`;
  try {
    // Until the sandbox has changed its root, this is the machine's list of processes.
    if (statSync(proc).dev === statSync('/proc').dev) return [];
    return readdirSync(proc).flatMap((name) => (/^\d+$/.test(name) ? [`${proc}/${name}`] : []));
  } catch {
    return [];
  }
}

export function cpuMsOf(initPid: number): number {
  // After the command's name, fields 12 to 15 are its own and its ended children's time, in hundredths of a second.
  const times = processesOf(initPid).flatMap((folder) =>
    statusOf(`${folder}/stat`)
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 15),
  );
  return 10 * times.reduce((sum, time) => sum + Number(time), 0);
}

function limitPassed(initPid: number, policy: Policy): Limit | undefined {
  let [bytes, threads] = [0, 0];
  for (const folder of processesOf(initPid)) {
    const counts = statusOf(`${folder}/status`).matchAll(/^(RssAnon|RssShmem|VmSwap|Threads):\s+(\d+)/gm);
    for (const [, name, count] of counts) {
      if (name === 'Threads') threads += Number(count);
      else bytes += Number(count) * 1024;
    }
    if (bytes > policy.memoryBytes) return 'memory';
    if (threads > policy.processes) return 'processes';
  }
  return undefined;
}

/** Returns the function that ends the watch. */
export function watch(initPid: number, policy: Policy, onPassed: (limit: Limit) => void): () => void {
  const timer = setInterval(() => {
    const limit = limitPassed(initPid, policy);
    if (limit) onPassed(limit);
  }, WATCH_INTERVAL_MS).unref();
  return () => clearInterval(timer);
}
