// A descriptor that the harness inherited without close-on-exec would lead a tool out of its view of the files.
import { openSync, readdirSync, readFileSync } from 'node:fs';

const CLOSE_ON_EXEC = 0o2_000_000;

function isPassedOn(fd: number): boolean {
  try {
    const [, flags = '0'] = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8')) ?? [];
    return (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
  } catch {
    return false;
  }
}

/** The entries of `stdio` from `first` on that put /dev/null in place of each such descriptor. */
export function coverInherited(first: number): (number | 'ignore')[] {
  const strays = readdirSync('/proc/self/fd')
    .map(Number)
    .filter((fd) => fd >= first && isPassedOn(fd));
  if (strays.length === 0) return [];
  const nothing = openSync('/dev/null', 'r');
  return Array.from({ length: Math.max(...strays) + 1 - first }, (_, at) =>
    strays.includes(first + at) ? nothing : 'ignore',
  );
}
