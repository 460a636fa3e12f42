// Runs in the sandbox: loads one JavaScript module and calls it for the harness.
import { Socket } from 'node:net';
import { pathToFileURL } from 'node:url';
import { type CallFields, type FromHost, lineOf, type Load, readLines, type ToHost } from './protocol.ts';

type Answer = { artifact?: object; error?: string; data: Buffer };

const SECCOMP_SYSCALL = process.arch === 'arm64' ? 277 : 317;
const [SET_FILTER, ON_ALL_THREADS] = [1, 1];

const output = new Socket({ fd: 4, readable: false });
let tool: (args: unknown, call: object) => unknown;
let onAnswer: (answer: Answer) => void;
let lastRequest: Promise<unknown> = Promise.resolve();

// As results are written outside the sandbox.
function widen(_key: string, value: unknown): unknown {
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : typeof value === 'bigint' ? String(value) : value;
}

const send = (message: FromHost, file?: Uint8Array): void =>
  void output.write(lineOf(JSON.stringify(message, widen), file));

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function fail(error: unknown): void {
  const { name, message = String(error), retryable } = Object(error) as Record<string, unknown>;
  send({
    type: 'threw',
    message: String(message),
    noEffect: name === 'ToolError',
    retryable: retryable === true,
    cpuMs: cpuMs(),
  });
}

/** bubblewrap cannot do this, since it has to start this very process. */
async function refuseExec(program: Buffer): Promise<void> {
  const { default: koffi } = await import('koffi');
  const header = koffi.struct({ length: 'ushort', program: 'void *' });
  const syscall = koffi.load(null).func('syscall', 'long', ['long', 'long', 'long', koffi.pointer(header)]);
  if (syscall(SECCOMP_SYSCALL, SET_FILTER, ON_ALL_THREADS, { length: program.length / 8, program }) !== 0)
    throw new Error(`The kernel refused the seccomp filter, with errno ${koffi.errno()}.`);
}

/** A convenience only: the sandbox has no other way out, whatever a socket is told. */
function takeDetours(detours: Load['detours']): void {
  const connect = Reflect.get(Socket.prototype, 'connect') as (...args: unknown[]) => Socket;
  Socket.prototype.connect = function (this: Socket, ...given: unknown[]) {
    const args = given.flat();
    const [first, second] = args;
    const options = (
      typeof first === 'object' ? first : { port: first, host: typeof second === 'string' ? second : undefined }
    ) as { host?: string; port?: number };
    const detour = detours.find(({ from }) => from === `${options.host?.toLowerCase() ?? 'localhost'}:${options.port}`);
    if (!detour) return connect.apply(this, given);
    return connect.call(
      this,
      { ...options, host: detour.host, port: detour.port },
      args.find((it) => typeof it === 'function'),
    );
  };
}

async function load({ path, export: name, execFilter, detours }: Load): Promise<void> {
  if (execFilter) await refuseExec(Buffer.from(execFilter, 'base64'));
  if (detours.length > 0) takeDetours(detours);
  const exported = ((await import(pathToFileURL(path).href)) as Record<string, unknown>)[name];
  if (typeof exported !== 'function') throw new Error(`It has no function as its export "${name}".`);
  tool = exported as typeof tool;
  send({ type: 'loaded' });
}

function request(message: FromHost, file?: Uint8Array): Promise<Answer> {
  const answered = lastRequest.then(async () => {
    send(message, file);
    const answer = await new Promise<Answer>((resolve) => (onAnswer = resolve));
    if (answer.error !== undefined) throw new Error(answer.error);
    return answer;
  });
  lastRequest = answered.catch(() => {});
  return answered;
}

const artifacts = {
  async put({ name, mediaType, data }: { name: string; mediaType?: string; data: string | Uint8Array }) {
    const isText = typeof data === 'string';
    return (await request({ type: 'put', name, mediaType, isText }, isText ? Buffer.from(data) : data)).artifact;
  },
  async get(id: string) {
    const { artifact, data } = await request({ type: 'get', id });
    return { ...artifact, data, text: () => new TextDecoder().decode(data) };
  },
};

async function call(args: unknown, fields: CallFields): Promise<void> {
  // The signal never aborts: at its deadline the process is killed.
  const value = await tool(args, { ...fields, artifacts, signal: new AbortController().signal });
  await lastRequest;
  send({ type: 'returned', value, cpuMs: cpuMs() });
}

const input = new Socket({ fd: 3, writable: false }).on('close', () => process.exit());
readLines(input, Infinity, (json, base64) => {
  const message = JSON.parse(json) as ToHost;
  if (message.type === 'answer') onAnswer({ ...message, data: Buffer.from(base64, 'base64') });
  else (message.type === 'load' ? load(message) : call(message.args, message.call)).catch(fail);
});
