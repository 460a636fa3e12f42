import { noSandbox, type Platform } from './launch.ts';

let found: Promise<Platform> | undefined;

async function open(): Promise<Platform> {
  if (process.platform === 'linux') return (await import('./linux/bubblewrap.ts')).openLinux();
  if (process.platform === 'darwin') return (await import('./macos.ts')).openMacos();
  throw noSandbox(`there is none for ${process.platform}.`, 'Run Longrein on Linux (WSL 2 will do) or on macOS.');
}

/** Throws if this machine cannot confine. A failure is not kept, so that a mend needs no restart. */
export function findPlatform(): Promise<Platform> {
  return (found ??= open().catch((error: unknown) => {
    found = undefined;
    throw error;
  }));
}
