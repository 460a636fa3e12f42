import { buildEmbedder, type EmbedderConfig, embedderSchema } from '../config/embedder.ts';
import { defineFeature } from './feature.ts';

declare module '../config/config.ts' {
  interface Config<A, W> {
    /** Turns text into vectors, for searching by meaning. */
    embedder?: EmbedderConfig;
  }
}

export const gateway = defineFeature({
  configKeys: { embedder: embedderSchema.optional() },
  async configure({ config, deployment }) {
    if (config.embedder) deployment.embedder = await buildEmbedder(config.embedder, deployment);
    return () => ({ close: () => deployment.embedder?.close?.() });
  },
});
