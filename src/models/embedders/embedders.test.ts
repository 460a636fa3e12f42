import { createOpenAI } from '@ai-sdk/openai';
import { expect, test } from 'vitest';
import { chatServer } from '../../../test/support/chat-server.ts';
import { describeWith } from '../../../test/support/needs.ts';
import { deploy } from '../../app/harness.ts';
import { cosine } from './vectors.ts';

const embedderOf = async (embedder) =>
  (await deploy({ embedder, retry: { delay: 1 }, log() {} })).wiring.gateway.provides.embedder;

test.for(['openai-compatible', 'the AI SDK'])(
  'through %s, texts are batched, retried, kept in order and scaled to length 1',
  async (kind) => {
    const server = await chatServer(({ input }, response, count) => {
      const data = input.map((text, index) => ({ index, embedding: [3 * Number(text), 4] }));
      response.writeHead(count === 1 ? 429 : 200, { 'content-type': 'application/json' }).end(JSON.stringify({ data }));
    });
    const sdkModel = createOpenAI({ baseURL: server.baseUrl, apiKey: 'key' }).embeddingModel('mock');
    const embedder = await embedderOf(kind === 'the AI SDK' ? sdkModel : server.model);
    const vectors = await embedder.embed(Array.from({ length: 70 }, (_, index) => String(index % 2)));

    expect(server.requests.map(({ url, body }) => `${url} ${body.input.length}`)).toEqual(
      [64, 64, 6].map((size) => `/v1/embeddings ${size}`),
    );
    expect(vectors.slice(-2)).toEqual([Float32Array.of(0, 1), Float32Array.of(0.6, 0.8)]);
  },
);

test('a reply with no vectors, and a wrong config, are clear errors', async () => {
  const server = await chatServer((_, response) => void response.end('{"data":[]}'));
  await expect((await embedderOf(server.model)).embed(['a'])).rejects.toMatchObject({ code: 'embedding_failed' });
  await expect(embedderOf('locale')).rejects.toThrow("'local', or 'vendor/model'");
});

describeWith('Hugging Face; set LONGREIN_TEST_MODELS=1', process.env.LONGREIN_TEST_MODELS, 'the local embedder', () => {
  test(
    'puts like texts close, whatever their batch, and leaves the main thread free',
    { timeout: 300_000 },
    async () => {
      const embedder = await embedderOf('local');
      const [refund, moneyBack, weather] = await embedder.embed([
        'refund my order',
        'I want my money back',
        'rain in Paris',
        '',
        'x '.repeat(1e6),
      ]);
      const before = performance.eventLoopUtilization();
      const [again] = await embedder.embed(['refund my order', ...Array(60).fill('word '.repeat(50))]);
      const { utilization } = performance.eventLoopUtilization(before);
      await embedder.close();

      expect(refund).toHaveLength(384);
      expect(cosine(refund, again)).toBeCloseTo(1, 4);
      expect(cosine(refund, moneyBack)).toBeGreaterThan(cosine(refund, weather) + 0.3);
      expect(utilization).toBeLessThan(0.5);
    },
  );
});
