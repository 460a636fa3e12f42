// The keys `memory` and `neo4j` of the config, and `memory` of an agent.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { Neo4jSettings } from './store/memory.ts';
import type { Duration } from '../../base/units.ts';

/** One score for each text. Higher is better, on any scale. */
export type Rerank = (
  query: string,
  texts: string[],
  signal: AbortSignal,
) => readonly number[] | Promise<readonly number[]>;

export type MemoryConfig = {
  /** 24 hours, 365 days, and for ever. */
  lifetimes?: {
    /** Of notes and summaries. 24 hours by default. */
    session?: Duration;
    /** Of profile fields. 365 days by default. */
    profile?: Duration;
    /** Of events, which are kept by default. */
    event?: Duration;
  };
  /** A memory that shares no word with the query is recalled only if its vector is this near. */
  minSimilarity?: number;
  /** Scores the best 30 memories anew: a function, or a cross-encoder that runs in this process. */
  rerank?: Rerank | 'local' | `local/${string}`;
  /** `false` keeps all vectors sealed, also where PostgreSQL has the extension. */
  pgvector?: boolean;
};

export type AgentMemory = {
  /** The most that a turn's recall may take. 512 by default. */
  tokens?: number;
  /** Whether the agent may remember, search and forget by itself. It may by default. */
  tools?: boolean;
  /** Whether the user's messages are kept as events. They are by default. */
  messages?: boolean;
  /** Whether a model takes facts from each turn. By default only if there is a cheap model. */
  extract?: boolean;
  /** Whether a run that is rated good leaves a lesson. */
  lessons?: boolean;
};

export type Neo4jConfig =
  | string
  | {
      url: string;
      user?: string;
      password?: string;
      database?: string;
      /** How long a walk or a write waits for Neo4j before it goes on without. By default 2 seconds. */
      timeout?: Duration;
    };

const DEFAULT_RERANKER = 'cross-encoder/ms-marco-MiniLM-L6-v2';
const NEO4J_TIMEOUT_MS = 2000;

const [flag, lifetime] = [field.flag.optional(), field.durationMs.optional()];

/** A model's name, or the function. */
const rerank = field.readAs("a function, 'local' or 'local/MODEL'", (value) => {
  if (typeof value === 'function') return value as Rerank;
  return value === 'local' ? DEFAULT_RERANKER : typeof value === 'string' ? /^local\/(.+)/.exec(value)?.[1] : undefined;
});

export const memorySchema = z.strictObject({
  lifetimes: z.strictObject({ session: lifetime, profile: lifetime, event: lifetime }).optional(),
  minSimilarity: field.number('a number from 0 to 1', (value) => value >= 0 && value <= 1).optional(),
  rerank: rerank.optional(),
  pgvector: flag,
});

export type MemorySettings = z.output<typeof memorySchema>;

const forAgent = z.strictObject({
  tokens: field.number('a whole number from 100 up', (value) => Number.isInteger(value) && value >= 100).optional(),
  tools: flag,
  messages: flag,
  extract: flag,
  lessons: flag,
});

export const agentMemorySchema = field.oneOf([field.flag, forAgent], (value) =>
  typeof value === 'object' ? forAgent : field.flag,
);

const address = field.readAs('a URL such as neo4j://USER:PASSWORD@HOST:7687/DATABASE, percent-encoded', (value) => {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  if (!url?.host || !/^(neo4j|bolt)(\+s|\+ssc)?:$/.test(url.protocol)) return undefined;
  try {
    const parts = [url.username, url.password, url.pathname.slice(1)];
    const [user, password, database] = parts.map((part) => decodeURIComponent(part) || undefined);
    return { url: `${url.protocol}//${url.host}${url.search}`, user, password, database };
  } catch {
    return undefined;
  }
});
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
