import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf } from '../../base/errors.ts';
import { digestText } from '../../base/json.ts';

const BOOT_ID = '/proc/sys/kernel/random/boot_id';

// Process ids mean the same only within one boot and, on Linux, one pid namespace.
export const pidSpace = digestText(
  existsSync(BOOT_ID) ? readFileSync(BOOT_ID, 'utf8') + readlinkSync('/proc/self/ns/pid') : hostname(),
).slice(0, 10);

/** The name under which one harness takes leases. */
export const newHolder = (): string => `${pidSpace}:${process.pid}:${randomBytes(4).toString('hex')}`;

/** Whether the holder's process is known to have ended. A wrong yes is safe: the next epoch fences it. */
export function isGone(holder: string): boolean {
  const [space, pid] = holder.split(':');
  if (space !== pidSpace) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}
