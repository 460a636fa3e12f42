// The thread that holds a Sentence-BERT model. It answers one batch at a time.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { problemOf, type Problem } from '../../errors.ts';
import { importOptional } from '../../optional.ts';

export type ThreadRequest = { id: number; texts: string[] };
export type ThreadReply =
  | { id: number; vectors: number[][] }
  | { id: number; problem: Problem }
  | { downloading: string; percent: number };

const model = workerData as string;
const reply = (message: ThreadReply): void => parentPort?.postMessage(message);

async function load() {
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  const { env, pipeline } = await importOptional(
    '@huggingface/transformers',
    'A local embedder',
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
  return pipeline('feature-extraction', model, {
    // A quantised model gives a text a different vector in each batch.
    dtype: 'fp32',
    progress_callback(event) {
      if (!isDownloading || event.status !== 'progress' || !event.file.includes('.onnx')) return;
      const percent = 25 * Math.floor(event.progress / 25);
      if (percent > shown) reply({ downloading: event.file, percent: (shown = percent) });
    },
  });
}

let extract: Awaited<ReturnType<typeof load>> | undefined;
let last = Promise.resolve();

async function answer({ id, texts }: ThreadRequest): Promise<void> {
  try {
    extract ??= await load();
    reply({ id, vectors: (await extract(texts, { pooling: 'mean' })).tolist() as number[][] });
  } catch (error) {
    reply({ id, problem: problemOf(error) });
  }
}

parentPort?.on('message', (request: ThreadRequest) => void (last = last.then(() => answer(request))));
