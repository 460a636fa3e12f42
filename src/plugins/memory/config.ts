// The keys `memory` and `neo4j` of the config, and `memory` of an agent.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { Neo4jSettings } from './store/memory.ts';

/** One score for each text. Higher is better, on any scale. */
export type Rerank = (
  query: string,
  texts: string[],
  signal: AbortSignal,
) => readonly number[] | Promise<readonly number[]>;

export type MemoryConfig = z.input<typeof memorySchema>;

export type AgentMemory = z.input<typeof forAgent>;

export type Neo4jConfig = z.input<typeof neo4jSchema>;

const DEFAULT_RERANKER = 'cross-encoder/ms-marco-MiniLM-L6-v2';
const NEO4J_TIMEOUT_MS = 2000;

const [flag, lifetime] = [field.flag.optional(), field.durationMs.optional()];

/** A model's name, or the function. */
const rerank = field.readAs<Rerank | string, Rerank | 'local' | `local/${string}`>(
  "a function, 'local' or 'local/MODEL'",
  (value) => {
    if (typeof value === 'function') return value as Rerank;
    return value === 'local'
      ? DEFAULT_RERANKER
      : typeof value === 'string'
        ? /^local\/(.+)/.exec(value)?.[1]
        : undefined;
  },
);

export const memorySchema = z.strictObject({
  /** 24 hours, 365 days, and for ever. */
  lifetimes: z
    .strictObject({
      /** Of notes and summaries. 24 hours by default. */
      session: lifetime,
      /**
       * Of profile fields. By default 365 days, and a verified one is kept. Unless this is set, a worker lifts the
       * expiry of verified facts in a store from format 1.
       */
      profile: lifetime,
      /** Of events, which are kept by default. */
      event: lifetime,
    })
    .optional(),
  /**
   * A memory that shares no word with the query is recalled only if its vector is this near. For `embedder: 'local'` it
   * is 0.4, below which 19 in 20 requests on other subjects stayed against a long conversation. For others it is 0.65,
   * a cautious guess.
   */
  minSimilarity: field.number('a number from 0 to 1', (value) => value >= 0 && value <= 1).optional(),
  /**
   * Scores the best 30 memories anew: a function, or a cross-encoder that runs in this process. `'local'` is the
   * English `cross-encoder/ms-marco-MiniLM-L6-v2`, and needs `@huggingface/transformers`. A function gets `(query,
   * texts, signal)`.
   */
  rerank: rerank.optional(),
  /** `false` keeps all vectors sealed, also where PostgreSQL has the extension. */
  pgvector: flag,
});

export type MemorySettings = z.output<typeof memorySchema>;

const described = z.strictObject({
  /** Its path, from the config's folder. */
  folder: field.name,
  /** What its files' names begin with in citations. The folder's own name by default. */
  name: field.name.optional(),
  /** A reader needs one of them. */
  roles: z.array(field.name).min(1).optional(),
  /** For text files that declare no encoding and are not UTF-8. */
  encoding: field.name.optional(),
});
const named = field.name.transform((folder): z.output<typeof described> => ({ folder }));
const folder = field.oneOf([named, described], (value) => (typeof value === 'object' ? described : named));
const folders = z.array(folder).readonly();

export const knowledgeSchema = field.oneOf([folder, folders], (value) => (Array.isArray(value) ? folders : folder));

const forAgent = z.strictObject({
  /** The most that a turn's recall may take. 512 by default. */
  tokens: field.number('a whole number from 100 up', (value) => Number.isInteger(value) && value >= 100).optional(),
  /** Whether the agent may remember, search and forget by itself. It may by default. */
  tools: flag,
  /** Whether the user's messages are kept as events. They are by default. */
  messages: flag,
  /** Whether a model takes facts from each turn. By default only if there is a cheap model. */
  extract: flag,
  /** Whether a run that is rated good leaves a lesson. */
  lessons: flag,
});

export const agentMemorySchema = field.oneOf([field.flag, forAgent], (value) =>
  typeof value === 'object' ? forAgent : field.flag,
);

const address = field.readAs<Omit<Neo4jSettings, 'timeoutMs'>, string>(
  'a URL such as neo4j://USER:PASSWORD@HOST:7687/DATABASE, percent-encoded',
  (value) => {
    const url = typeof value === 'string' ? URL.parse(value) : null;
    if (!url?.host || !/^(neo4j|bolt)(\+s|\+ssc)?:$/.test(url.protocol)) return undefined;
    try {
      const parts = [url.username, url.password, url.pathname.slice(1)];
      const [user, password, database] = parts.map((part) => decodeURIComponent(part) || undefined);
      return { url: `${url.protocol}//${url.host}${url.search}`, user, password, database };
    } catch {
      return undefined;
    }
  },
);
const plain = address.transform((given): Neo4jSettings => ({ ...given, timeoutMs: NEO4J_TIMEOUT_MS }));
const name = field.name.optional();
const detailed = z
  .strictObject({ url: address, user: name, password: name, database: name, timeout: field.timeoutMs.optional() })
  .transform(({ url, user = url.user, password = url.password, database = url.database, timeout }): Neo4jSettings => ({
    url: url.url,
    user: user ?? (password && 'neo4j'),
    password,
    database,
    timeoutMs: timeout ?? NEO4J_TIMEOUT_MS,
  }));

export const neo4jSchema = field.oneOf([plain, detailed], (value) => (typeof value === 'object' ? detailed : plain));
