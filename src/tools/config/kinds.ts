// The kinds of tool that a config can declare. A new kind is one row here, or in a plug-in's `toolKinds`.
import * as z from 'zod';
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

type KindRow = { schema: z.core.$ZodType; build: Kind<never, never>; isConfined?: true };
export type Kinds = Readonly<Record<string, KindRow>>;
export type SourceRow = { keys: z.ZodRawShape; open: SourceKind<never> };

/** By the key that stands in place of `execute`. */
export const KINDS: Kinds = {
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

export const keysOfKinds = (kinds: Kinds) =>
  Object.fromEntries(Object.entries(kinds).map(([key, { schema }]) => [key, z.optional(schema)]));

/** A declaration's further keys, which its kind reads. */
export const declarationKeys = { sandbox: sandboxSchema.optional() };
