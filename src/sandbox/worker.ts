// A host that is running in the sandbox, as the harness sees it. Nothing that it says is trusted.
import { type Artifacts, LARGEST_ARTIFACT_BYTES } from '../base/artifact.ts';
import { messageOf, ToolError } from '../base/errors.ts';
import { isRecord, parseJson, toJson } from '../base/json.ts';
import { confine, type Confined, type Ending, explain, type Program, startUnconfined } from './confined.ts';
import { type CallFields, type FromHost, lineOf, readLines, type ToHost } from './guest/protocol.ts';
import type { Policy } from './policy.ts';

/** A host, and the function that it is to load. One that `isTrusted` runs outside the sandbox. */
export type Hosted = {
  program: Program;
  path: string;
  export: string;
  policy: Policy;
  timeoutMs: number;
  isTrusted?: boolean;
};

export const LONGEST_OUTPUT = 16 * 2 ** 20;
const LONGEST_LINE = LONGEST_OUTPUT + 1.4 * LARGEST_ARTIFACT_BYTES;
const LONGEST_TRACE = 8000;
const MOST_FILES = 100;
const MOST_FILE_BYTES = 2 * LARGEST_ARTIFACT_BYTES;
const TOO_LONG = `gave a result of over ${LONGEST_OUTPUT / 2 ** 20} MB, or a file of over ${LARGEST_ARTIFACT_BYTES / 2 ** 20} MB.`;
const MOVE_CHANNEL = 'exec "$@" 3<&0 4>&1 >&2 </dev/null';

/** The process has ended. The message goes on from the tool's name. */
export class Stopped extends Error {}

type Exchange = PromiseWithResolvers<unknown> & { artifacts?: Artifacts; files: number; bytes: number };

export class Worker {
  readonly confined: Confined;
  readonly policy: Policy;
  /** Resolves when the tool's code is loaded. */
  readonly loaded: Promise<unknown>;
  /** Whether it may take another call. */
  isFit = true;
  /** Where the last exchange threw, for the log. */
  trace: string | undefined;
  readonly #spareCpuMs: number;
  #memory = '';
  #exchange: Exchange | undefined;
  #isServing = false;
  #fault: string | undefined;

  /** Where CPU time is a budget and not a rate, a worker gets one call's and some to spare, and retires on the spare. */
  static async start(hosted: Hosted): Promise<Worker> {
    const { program, policy, timeoutMs } = hosted;
    const callCpuMs = policy.cores * timeoutMs;
    const spareCpuMs = Math.max(1000, callCpuMs / 2);
    const argv = ['/bin/sh', '-c', MOVE_CHANNEL, 'host', ...program.argv];
    if (hosted.isTrusted) return new Worker(startUnconfined({ ...program, argv }), hosted, spareCpuMs);
    return new Worker(await confine({ ...program, argv }, policy, (callCpuMs + spareCpuMs) / 1000), hosted, spareCpuMs);
  }

  private constructor(confined: Confined, { path, export: name, policy, isTrusted }: Hosted, spareCpuMs: number) {
    const { execFilter, detours = [], hasCpuBudget } = confined.started;
    this.confined = confined;
    this.policy = policy;
    this.#spareCpuMs = hasCpuBudget ? spareCpuMs : Infinity;
    readLines(confined.stdout, LONGEST_LINE, (json, base64) => this.#receive(json, base64));
    confined.stdout.on('error', (error) => void this.stop(error instanceof RangeError ? TOO_LONG : undefined));
    confined.started.child.once('exit', () => (this.isFit = false));
    const causeOf = (ending: Ending): string => explain(ending, isTrusted ? undefined : policy) + this.#memory;
    void confined.ended.then((ending) => this.#exchange?.reject(new Stopped(this.#fault ?? causeOf(ending))));
    const filter = policy.exec ? undefined : execFilter?.toString('base64');
    this.loaded = this.#ask({ type: 'load', path, export: name, execFilter: filter, detours });
    this.loaded.catch(() => this.stop());
  }

  call(args: unknown, call: CallFields, artifacts: Artifacts): Promise<unknown> {
    this.trace = undefined;
    if (!this.isFit) return Promise.reject(new ToolError('The worker ended before the call.', { retryable: true }));
    this.confined.forgetErrors();
    return this.#ask({ type: 'call', args, call }, artifacts);
  }

  /** `fault` is what a call in flight is told. */
  async stop(fault?: string): Promise<void> {
    this.isFit = false;
    this.#fault ??= fault;
    await this.confined.kill();
  }

  #send(message: ToHost, file?: Uint8Array): void {
    this.confined.stdin.write(lineOf(toJson(message), file));
  }

  #ask(message: ToHost, artifacts?: Artifacts): Promise<unknown> {
    this.#send(message);
    this.#exchange = { ...Promise.withResolvers(), artifacts, files: 0, bytes: 0 };
    return this.#exchange.promise;
  }

  #receive(json: string, base64: string): void {
    if (this.#fault) return;
    if (json.length > LONGEST_OUTPUT) return void this.stop(TOO_LONG);
    const [parsed, exchange] = [parseJson(json), this.#exchange];
    if (isRecord(parsed) && parsed.type === 'memory') return this.#noteMemory(parsed);
    if (!isRecord(parsed) || !exchange || this.#isServing) return void this.stop('broke the protocol of its host.');
    const message = parsed as FromHost;
    if (message.type === 'put' || message.type === 'get') return void this.#serve(message, base64, exchange);

    this.#exchange = undefined;
    if ('cpuMs' in message && message.cpuMs > this.#spareCpuMs) this.isFit = false;
    if (message.type !== 'threw') return exchange.resolve(parsed.value);
    if (typeof message.trace === 'string') this.trace = message.trace.slice(-LONGEST_TRACE).trim();
    const text = typeof message.message === 'string' ? message.message : '';
    exchange.reject(message.noEffect ? new ToolError(text, { retryable: parsed.retryable === true }) : new Error(text));
  }

  #noteMemory({ peakBytes, lines }: Record<string, unknown>): void {
    if (typeof peakBytes !== 'number') return;
    const most = typeof lines === 'string' && lines ? ` The lines that allocated most: ${lines.slice(0, 500)}.` : '';
    this.#memory = `\nIts peak memory, as last seen, was ${Math.round(peakBytes / 2 ** 20)} MB.${most}`;
  }

  async #serve(request: FromHost & { type: 'put' | 'get' }, base64: string, exchange: Exchange): Promise<void> {
    this.#isServing = true;
    try {
      const { artifacts } = exchange;
      if (!artifacts) throw new Error('Artifacts can be used only during a call.');
      if (++exchange.files > MOST_FILES || exchange.bytes > MOST_FILE_BYTES)
        throw new Error(`A call may use ${MOST_FILES} files, of ${MOST_FILE_BYTES / 2 ** 20} MB in all.`);
      if (request.type === 'get') {
        const { id, name, mediaType, bytes, data } = await artifacts.get(String(request.id));
        exchange.bytes += data.length;
        this.#send({ type: 'answer', artifact: { id, name, mediaType, bytes } }, data);
      } else {
        const { name, mediaType, isText } = request;
        const data = Buffer.from(base64, 'base64');
        exchange.bytes += data.length;
        this.#send({
          type: 'answer',
          artifact: await artifacts.put({ name, mediaType, data: isText ? String(data) : data }),
        });
      }
    } catch (error) {
      this.#send({ type: 'answer', error: messageOf(error) });
    } finally {
      this.#isServing = false;
    }
  }
}
