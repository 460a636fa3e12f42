import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { Embedder } from '../embedder.ts';
import type { ThreadReply, ThreadRequest, ThreadSetup } from './local-thread.ts';
import { inBatches } from './vectors.ts';

const BATCH = 16;
const PAIRS_AT_ONCE = 6;
/** A reranker reads 512 tokens, and a long query would leave it none of the text. */
const LONGEST_QUERY = 300;
// Far more than these models read. The tokeniser would otherwise work through all of a long text.
const LONGEST_TEXT = 16_000;
const HINT = 'Check that the model has ONNX weights, and that Hugging Face can be reached for the first download.';

/** Runs a model in a thread of its own, which starts on first use. */
class LocalModel {
  readonly id: string;
  readonly #setup: ThreadSetup;
  readonly #log: Log;
  readonly #pending = new Map<number, PromiseWithResolvers<number[][]>>();
  #thread: Worker | undefined;
  #requests = 0;

  constructor(setup: ThreadSetup, log: Log) {
    this.id = `local/${setup.model}`;
    this.#setup = setup;
    this.#log = log;
  }

  async close(): Promise<void> {
    await this.#thread?.terminate();
  }

  protected send(batch: readonly string[], signal?: AbortSignal, query?: string): Promise<number[][]> {
    signal?.throwIfAborted();
    const texts = batch.map((text) => text.slice(0, LONGEST_TEXT).toWellFormed());
    const thread = (this.#thread ??= this.#start());
    const request: ThreadRequest = { id: this.#requests++, texts, query };
    const outcome = Promise.withResolvers<number[][]>();
    this.#pending.set(request.id, outcome);
    thread.ref();
    thread.postMessage(request);
    return signal ? unlessAborted(outcome.promise, signal) : outcome.promise;
  }

  #failed(what: string, cause?: unknown): LongreinError {
    return new LongreinError('embedding_failed', `The ${this.#setup.job} ${this.id} ${what}.`, HINT, { cause });
  }

  #start(): Worker {
    const file = new URL(`local-thread${extname(import.meta.filename)}`, import.meta.url);
    let cause: unknown = 'it was closed';
    return new Worker(file, { workerData: this.#setup, execArgv: [] })
      .on('message', (reply: ThreadReply) => this.#receive(reply))
      .on('error', (error) => (cause = error))
      .on('exit', () => {
        this.#thread = undefined;
        const error = this.#failed(`stopped: ${messageOf(cause)}`, cause);
        for (const { reject } of this.#pending.values()) reject(error);
        this.#pending.clear();
      });
  }

  #receive(reply: ThreadReply): void {
    if ('downloading' in reply) {
      const message = `Downloading ${this.#setup.model}, which happens once: ${reply.percent}%`;
      return this.#log({ level: 'warn', code: 'embedder_download', message });
    }
    const outcome = this.#pending.get(reply.id);
    this.#pending.delete(reply.id);
    // An idle thread must not keep the process alive.
    if (this.#pending.size === 0) this.#thread?.unref();
    if ('vectors' in reply) return outcome?.resolve(reply.vectors);
    const { code, message, hint = HINT } = reply.problem;
    outcome?.reject(
      code === 'missing_package' ? new LongreinError(code, message, hint) : this.#failed(`failed: ${message}`),
    );
  }
}

export class LocalEmbedder extends LocalModel implements Embedder {
  constructor(model: string, log: Log) {
    super({ model, job: 'embedder' }, log);
  }

  embed(texts: readonly string[], signal?: AbortSignal): Promise<Float32Array[]> {
    return inBatches(this.id, texts, BATCH, (batch) => this.send(batch, signal));
  }
}

/** A cross-encoder, which reads the query and a text together. */
export class LocalReranker extends LocalModel {
  constructor(model: string, log: Log) {
    super({ model, job: 'reranker' }, log);
  }

  async score(query: string, texts: readonly string[], signal?: AbortSignal): Promise<number[]> {
    // A batch is padded to its longest text, so those of like length go together.
    const order = [...texts.keys()].sort((a, b) => texts[a]!.length - texts[b]!.length);
    const scores: number[] = [];
    for (let from = 0; from < order.length; from += PAIRS_AT_ONCE) {
      const places = order.slice(from, from + PAIRS_AT_ONCE);
      const batch = places.map((place) => texts[place]!);
      const logits = await this.send(batch, signal, query.slice(0, LONGEST_QUERY).toWellFormed());
      for (const [at, place] of places.entries()) scores[place] = logits[at]!.at(-1)!;
    }
    return scores;
  }
}
