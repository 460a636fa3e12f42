// The kinds of tool that a config can declare. A new kind is one row here.
import type * as z from 'zod';
import type { Kind, SourceKind } from '../kinds/kind.ts';
import { moduleKind, moduleSchema, processKind, processSchema, sandboxSchema } from './sandbox.ts';
import {
  aiSdkKeys,
  aiSdkSource,
  httpKind,
  httpSchema,
  mcpKeys,
  mcpSource,
  openapiKeys,
  openapiSource,
  sqlKind,
  sqlSchema,
} from './kind-keys.ts';
import { pythonKeys, pythonSource } from './python.ts';

type KindRow = { schema: z.ZodType; build: Kind<never, never>; isConfined?: true };
export type SourceRow = { keys: z.ZodRawShape; open: SourceKind<never> };

/** By the key that stands in place of `execute`. */
export const KINDS: Record<string, KindRow> = {
  http: { schema: httpSchema, build: httpKind },
  sql: { schema: sqlSchema, build: sqlKind },
  process: { schema: processSchema, build: processKind, isConfined: true },
  module: { schema: moduleSchema, build: moduleKind, isConfined: true },
};

/** Entries that stand for many tools, by the key that marks them. */
export const SOURCES: Record<string, SourceRow> = {
  openapi: { keys: openapiKeys, open: openapiSource },
  mcp: { keys: mcpKeys, open: mcpSource },
  python: { keys: pythonKeys, open: pythonSource },
  aiSdk: { keys: aiSdkKeys, open: aiSdkSource },
};

export const kindKeys = Object.fromEntries(Object.entries(KINDS).map(([key, { schema }]) => [key, schema.optional()]));

/** A declaration's further keys, which its kind reads. */
export const declarationKeys = { sandbox: sandboxSchema.optional() };
