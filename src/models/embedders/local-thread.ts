// The thread that holds a Sentence-BERT model or a cross-encoder. It answers one batch at a time.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import type { ProgressInfo, Tensor } from '@huggingface/transformers';
import { problemOf, type Problem } from '../../base/errors.ts';
import { importOptional } from '../../base/optional.ts';

export type ThreadSetup = { model: string; job: 'embedder' | 'reranker' };
/** A reranker is given the `query`, and each of its vectors is one score. */
export type ThreadRequest = { id: number; texts: string[]; query?: string };
export type ThreadReply =
  | { id: number; vectors: number[][] }
  | { id: number; problem: Problem }
  | { downloading: string; percent: number };

const { model, job } = workerData as ThreadSetup;
const reply = (message: ThreadReply): void => parentPort?.postMessage(message);

async function load(): Promise<(texts: string[], query?: string) => Promise<Tensor>> {
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  const { env, pipeline, AutoTokenizer, AutoModelForSequenceClassification } = await importOptional(
    '@huggingface/transformers',
    `A local ${job}`,
    () => import('@huggingface/transformers'),
  );
  // The default is inside node_modules, which the next install wipes.
  env.cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'longrein', 'models');
  if (process.env.HF_ENDPOINT) env.remoteHost = process.env.HF_ENDPOINT;
  // The library reports progress for cached files too, so we note which it really fetches.
  let isDownloading = false;
  const { fetch } = env;
  env.fetch = (url, init) => {
    isDownloading ||= String(url).includes('.onnx') && !new Headers(init?.headers).has('range');
    return fetch(url, init);
  };
  let shown = -1;
  const options = {
    // A quantised model gives a text a different vector in each batch.
    dtype: 'fp32',
    progress_callback(event: ProgressInfo) {
      if (!isDownloading || event.status !== 'progress' || !event.file.includes('.onnx')) return;
      const percent = 25 * Math.floor(event.progress / 25);
      if (percent > shown) reply({ downloading: event.file, percent: (shown = percent) });
    },
  } as const;
  if (job === 'embedder') {
    const extract = await pipeline('feature-extraction', model, options);
    return (texts) => extract(texts, { pooling: 'mean' });
  }
  const tokenize = await AutoTokenizer.from_pretrained(model);
  const classify = await AutoModelForSequenceClassification.from_pretrained(model, options);
  return async (texts, query = '') => {
    const pairs = tokenize(
      texts.map(() => query),
      { text_pair: texts, padding: true, truncation: true },
    );
    return ((await classify(pairs)) as { logits: Tensor }).logits;
  };
}

let infer: Awaited<ReturnType<typeof load>> | undefined;
let last = Promise.resolve();

async function answer({ id, texts, query }: ThreadRequest): Promise<void> {
  try {
    infer ??= await load();
    reply({ id, vectors: (await infer(texts, query)).tolist() as number[][] });
  } catch (error) {
    reply({ id, problem: problemOf(error) });
  }
}

parentPort?.on('message', (request: ThreadRequest) => void (last = last.then(() => answer(request))));
