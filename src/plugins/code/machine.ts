// One program in QuickJS. Each has a WebAssembly instance and a memory of its own, which are dropped as a whole.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import release from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';
import { LIMITS } from './limits.ts';

/** `content` is a tool's result in that `encoding`, or with `error` the message to throw. */
export type Input = { nowMs: number } & (
  | { code: string; seed: string }
  | { key: number; content: string; encoding: 'json' | 'text' | 'none' | 'error' }
);

/** What a program has done until it came to rest. `returned` is JSON, or empty for no value. */
export type Output = {
  calls: { tool: string; args: string }[];
  log: string;
  returned?: string;
  error?: { message: string; line?: number };
};

type Memory = { buffer: ArrayBuffer };

const PAGES_IN_MB = 16;
const LEAST_MEMORY_MB = 16;
const STACK_BYTES = 256 * 1024;
const FILE = 'program.js';
const LINE = /program\.js:(\d+)/;

const TOO_LONG = `It computed for over ${LIMITS.computeMs / 1000} s. Look for an endless loop.`;
const TOO_LARGE = `It used over ${LIMITS.memoryMb} MB of memory. Keep only what you need of each result.`;

/** It runs inside the engine, where a program can change anything. So every limit is kept outside. */
const PRELUDE = `(call, log, end) => {
  const { parse, stringify } = JSON;
  const open = new Map();
  const plain = (_, value) => value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value)
    : value instanceof Error ? String(value) : typeof value === 'bigint' ? String(value) : value;
  const whole = (key, value) => {
    if (value instanceof Promise) throw new TypeError('A value is still a promise. Add await, or await Promise.all.');
    if (typeof value === 'number' && !isFinite(value)) throw new TypeError((key || 'A value') + ' is ' + value + '.');
    return plain(key, value);
  };
  const shown = (value) => (typeof value === 'object' && !(value instanceof Error) ? stringify(value, plain) : String(value));
  const print = (...values) => log(values.map(shown).join(' '));
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };
  globalThis.tools = new Proxy({}, {
    get: (_, name) => typeof name !== 'string' || name === 'then' || name === 'toJSON' ? undefined : (args = {}) => {
      const error = new Error();
      const key = call(name, stringify(args, whole) ?? 'null', error.stack);
      return new Promise((resolve, reject) => open.set(key, { resolve, reject, error, name }));
    },
  });
  const fail = (error) => end('error', error instanceof Error ? String(error) : shown(error), String(error?.stack));
  const succeed = (value) => end('returned', stringify(value, whole) ?? '', '');
  return [
    (main, seed) => {
      let [a, b, c, d] = seed.match(/.{8}/g).map((word) => parseInt(word, 16));
      Math.random = () => {
        const sum = (a + b + d++) | 0;
        [a, b, c] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0];
        return (sum >>> 0) / 2 ** 32;
      };
      main().then(succeed).catch(fail);
    },
    (key, content, encoding) => {
      const { resolve, reject, error, name } = open.get(key);
      open.delete(key);
      if (encoding === 'error') reject(Object.assign(error, { message: 'tools.' + name + ': ' + content }));
      else resolve(encoding === 'json' ? parse(content) : encoding === 'text' ? content : undefined);
    },
  ];
}`;

// Node has it, and TypeScript declares it only for browsers.
declare const WebAssembly: Record<'Module' | 'Memory', new (source: object) => never>;

const wasmModule = new WebAssembly.Module(
  readFileSync(createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm')),
);

function computedMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

export class Machine {
  readonly #vm: QuickJSContext;
  readonly #memory: Memory;
  readonly #start: QuickJSHandle;
  readonly #settle: QuickJSHandle;
  #output: Output = { calls: [], log: '' };
  #left = { calls: LIMITS.calls, log: LIMITS.log, traffic: LIMITS.traffic, computeMs: LIMITS.computeMs };
  #deadlineMs = Infinity;
  #openCalls = 0;
  /** The limit that it has passed. The program cannot catch that. */
  #breach: string | undefined;

  static async create(): Promise<Machine> {
    const wasmMemory = new WebAssembly.Memory({
      initial: LEAST_MEMORY_MB * PAGES_IN_MB,
      maximum: LIMITS.memoryMb * PAGES_IN_MB,
    });
    // The package's types describe its CommonJS build.
    const variant = newVariant(release as unknown as QuickJSSyncVariant, { wasmModule, wasmMemory });
    return new Machine((await newQuickJSWASMModuleFromVariant(variant)).newContext(), wasmMemory);
  }

  private constructor(vm: QuickJSContext, memory: Memory) {
    this.#memory = memory;
    this.#vm = vm;
    vm.runtime.setMaxStackSize(STACK_BYTES);
    vm.runtime.setInterruptHandler(() => {
      if (computedMs() > this.#deadlineMs) this.#breach ??= TOO_LONG;
      return this.#breach !== undefined;
    });
    const hosted = (work: (...texts: string[]) => number | void): QuickJSHandle =>
      vm.newFunction('host', (...handles) => vm.newNumber(work(...handles.map((each) => vm.getString(each))) ?? 0));
    const entries = vm
      .callFunction(
        vm.evalCode(PRELUDE, 'prelude.js').unwrap(),
        vm.undefined,
        hosted((tool, args, stack) => this.#call(tool, args, stack)),
        hosted((text) => this.#log(text)),
        hosted((how, text, stack) => (how === 'error' ? this.#fail(text, stack) : this.#return(text))),
      )
      .unwrap();
    [this.#start, this.#settle] = [vm.getProp(entries, 0), vm.getProp(entries, 1)];
  }

  /** Runs the program until it can do no more without a further result. After an `error`, drop the machine. */
  take(input: Input): Output {
    const vm = this.#vm;
    const output: Output = (this.#output = { calls: [], log: '' });
    this.#deadlineMs = computedMs() + this.#left.computeMs;
    try {
      const thrown = this.#enter(input) ?? vm.runtime.executePendingJobs().error;
      if (thrown) {
        const { name, message, stack } = (vm.dump(thrown) ?? {}) as Partial<Error>;
        this.#fail(name ? `${name}: ${message}` : 'null', stack);
      }
    } catch (error) {
      // The engine itself has run out of stack or memory.
      this.#fail(error instanceof RangeError ? 'InternalError: stack overflow' : TOO_LARGE);
    }
    this.#openCalls += output.calls.length - ('code' in input ? 0 : 1);
    // With no memory left even to report the failure, the program just stops.
    if (this.#openCalls === 0 && output.returned === undefined && this.#isAtLimit()) this.#fail('null');
    this.#left.computeMs = this.#deadlineMs - computedMs();
    if (this.#left.computeMs < 0) this.#breach ??= TOO_LONG;
    if (this.#breach) output.error = { ...output.error, message: this.#breach };
    return output;
  }

  /** Returns what was thrown, if anything. */
  #enter(input: Input): QuickJSHandle | undefined {
    const vm = this.#vm;
    if ('code' in input) {
      const main = vm.evalCode(`(async () => {${input.code}\n})`, FILE, { type: 'global', strict: true });
      return main.error ?? vm.callFunction(this.#start, vm.undefined, main.value, vm.newString(input.seed)).error;
    }
    if (!this.#spend(input.content)) return undefined;
    const given = [vm.newNumber(input.key), vm.newString(input.content), vm.newString(input.encoding)];
    const { error } = vm.callFunction(this.#settle, vm.undefined, given);
    for (const handle of given) handle.dispose();
    return error;
  }

  #spend({ length }: string): boolean {
    if ((this.#left.traffic -= length) < 0)
      this.#breach ??= `Its calls' arguments and results are over ${LIMITS.traffic / 1e6} million characters. Work in batches.`;
    return this.#breach === undefined;
  }

  #call(tool: string, args: string, stack: string): number {
    if (--this.#left.calls < 0) this.#breach ??= `It made over ${LIMITS.calls} calls. Work in batches.`;
    if (this.#spend(args)) this.#output.calls.push({ tool: tool.slice(0, 200), args });
    else this.#fail('', stack);
    return LIMITS.calls - this.#left.calls;
  }

  #log(text: string): void {
    const { log: room } = this.#left;
    if (room < 0) return;
    this.#left.log -= text.length + 1;
    this.#output.log +=
      this.#left.log < 0 ? `${text.slice(0, room)}… (the rest of the log is left out)\n` : `${text}\n`;
  }

  #return(json: string): void {
    if (json.length <= LIMITS.result) this.#output.returned = json;
    else this.#breach ??= `Its result is over ${LIMITS.result / 1e6} million characters. Return only what you need.`;
  }

  /** The memory grows in steps of a twentieth or more. */
  #isAtLimit(): boolean {
    return this.#memory.buffer.byteLength > 0.9 * LIMITS.memoryMb * 2 ** 20;
  }

  #fail(text: string, stack = ''): void {
    const line = LINE.exec(stack)?.[1];
    // With no memory left for an error, the engine throws null.
    const isFull = (text === 'null' && this.#isAtLimit()) || text === 'InternalError: out of memory';
    this.#output.error ??= {
      message: isFull ? TOO_LARGE : /^(null|undefined)$/.test(text) ? `It threw ${text}.` : text.slice(0, LIMITS.error),
      line: line ? Number(line) : undefined,
    };
  }
}
