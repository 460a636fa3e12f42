import { extname, join } from 'node:path';

/** The path of one of our scripts that run inside the sandbox. They import nothing from outside their folder. */
export const guestScript = (name: 'host' | 'listen' | 'run-code' | 'run-script'): string =>
  join(import.meta.dirname, 'guest', name + extname(import.meta.filename));
