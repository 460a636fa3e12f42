import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Place } from '../../kernel/stores/backup/erasure-list.ts';
import type { Embedder } from '../../models/embedder.ts';
import type { Route } from '../../models/gateway.ts';
import type { Readers } from '../../readers/document.ts';
import type { Budget } from '../budgets/config.ts';
import type { Masker } from '../masking/masker.ts';
import type { Neo4jSettings } from './store/memory.ts';

export type Needs = {
  masker?: Masker;
  embedder?: Embedder;
  cheapRoutes?: readonly Route[];
  budgets: readonly Budget[];
  erasureList?: Place;
  readers: Readers;
};

/** The host, with what the plug-in was given. */
export type MemoryHost = Host & Needs & { neo4j?: Neo4jSettings };
