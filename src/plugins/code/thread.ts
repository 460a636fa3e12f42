// A thread that runs programs. It answers each request that has an `input`, in order.
import { parentPort } from 'node:worker_threads';
import { type Input, Machine } from './machine.ts';

/** Without `input`, the program is dropped. */
export type Request = { id: number; input?: Input };

// The engine reads the time and the time zone from this thread, and both must be the same on every worker.
let nowMs = 0;
Date.now = () => nowMs;
// oxlint-disable-next-line no-extend-native
Date.prototype.getTimezoneOffset = () => 0;

const machines = new Map<number, Machine>();
let spare: Promise<Machine> | undefined = Machine.create();

async function serve({ id, input }: Request): Promise<void> {
  if (!input) {
    machines.delete(id);
    spare ??= Machine.create();
    return;
  }
  if ('code' in input) {
    machines.set(id, await (spare ?? Machine.create()));
    spare = undefined;
  }
  nowMs = input.nowMs;
  const output = machines.get(id)?.take(input) ?? { calls: [], log: '' };
  if (output.error) machines.delete(id);
  parentPort?.postMessage(output, []);
}

let queue: Promise<unknown> = spare.then(() => parentPort?.postMessage('ready', []));
parentPort?.on('message', (request: Request) => void (queue = queue.then(() => serve(request))));
