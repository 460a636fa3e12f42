// How a JavaScript module is hosted. Another language needs a guest that speaks the protocol, and a function like this.
import { fileURLToPath } from 'node:url';
import type { Program } from './confined.ts';
import { guestScript } from './guests.ts';
import type { Policy } from './policy.ts';
import type { Script } from './revision-code.ts';
import { needsOfCode, needsOfProgram } from './view.ts';

export function nodeHost({ path: module, needs }: Script, folder: string, policy: Policy): Program {
  const script = guestScript('host');
  // V8 sizes its heap by the machine, and would not collect garbage in time for a far smaller limit.
  const heapMb = Math.round((0.8 * policy.memoryBytes) / 2 ** 20);
  const koffi = process.platform === 'linux' ? [fileURLToPath(import.meta.resolve('koffi'))] : [];
  return {
    argv: [process.execPath, `--max-old-space-size=${heapMb}`, '--no-warnings', script],
    folder,
    needs: [needsOfProgram(process.execPath), ...[script, ...koffi, module].map(needsOfCode), ...needs],
  };
}
