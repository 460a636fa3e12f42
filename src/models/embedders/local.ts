import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { LongreinError, messageOf } from '../../errors.ts';
import type { Log } from '../../log.ts';
import { unlessAborted } from '../../resilience/deadline.ts';
import type { Embedder } from '../embedder.ts';
import type { ThreadReply, ThreadRequest } from './local-thread.ts';
import { embeddingFailed, inBatches } from './vectors.ts';

const BATCH = 16;
// Far more than these models read. The tokeniser would otherwise work through all of a long text.
const LONGEST_TEXT = 16_000;
const HINT = 'Check that the model has ONNX weights, and that Hugging Face can be reached for the first download.';

/** Runs a Sentence-BERT model in a thread of its own, which starts on first use. */
export class LocalEmbedder implements Embedder {
  readonly id: string;
  readonly #model: string;
  readonly #log: Log;
  readonly #pending = new Map<number, PromiseWithResolvers<number[][]>>();
  #thread: Worker | undefined;
  #requests = 0;

  constructor(model: string, log: Log) {
    this.id = `local/${model}`;
    this.#model = model;
    this.#log = log;
  }

  embed(texts: readonly string[], signal?: AbortSignal): Promise<Float32Array[]> {
    return inBatches(this.id, texts, BATCH, (batch) => {
      signal?.throwIfAborted();
      const vectors = this.#send(batch.map((text) => text.slice(0, LONGEST_TEXT).toWellFormed()));
      return signal ? unlessAborted(vectors, signal) : vectors;
    });
  }

  async close(): Promise<void> {
    await this.#thread?.terminate();
  }

  #send(texts: string[]): Promise<number[][]> {
    const thread = (this.#thread ??= this.#start());
    const request: ThreadRequest = { id: this.#requests++, texts };
    const outcome = Promise.withResolvers<number[][]>();
    this.#pending.set(request.id, outcome);
    thread.ref();
    thread.postMessage(request);
    return outcome.promise;
  }

  #start(): Worker {
    const file = new URL(`local-thread${extname(import.meta.filename)}`, import.meta.url);
    let cause: unknown = 'it was closed';
    return new Worker(file, { workerData: this.#model, execArgv: [] })
      .on('message', (reply: ThreadReply) => this.#receive(reply))
      .on('error', (error) => (cause = error))
      .on('exit', () => {
        this.#thread = undefined;
        const error = embeddingFailed(this.id, `stopped: ${messageOf(cause)}`, HINT, cause);
        for (const { reject } of this.#pending.values()) reject(error);
        this.#pending.clear();
      });
  }

  #receive(reply: ThreadReply): void {
    if ('downloading' in reply) {
      const message = `Downloading ${this.#model}, which happens once: ${reply.percent}%`;
      return this.#log({ level: 'warn', code: 'embedder_download', message });
    }
    const outcome = this.#pending.get(reply.id);
    this.#pending.delete(reply.id);
    // An idle thread must not keep the process alive.
    if (this.#pending.size === 0) this.#thread?.unref();
    if ('vectors' in reply) return outcome?.resolve(reply.vectors);
    const { code, message, hint = HINT } = reply.problem;
    outcome?.reject(
      code === 'missing_package'
        ? new LongreinError(code, message, hint)
        : embeddingFailed(this.id, `failed: ${message}`, HINT),
    );
  }
}
