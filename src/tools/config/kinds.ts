// The kinds of tool that a config can declare. A new kind is one row here, or in a plug-in's `toolKinds`.
import * as z from 'zod';
import type { Kind, SourceKind } from '../kinds/kind.ts';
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
import { moduleKind, moduleSchema, processKind, processSchema, sandboxSchema } from './sandbox.ts';

type KindRow = { schema: z.core.$ZodType; build: Kind<never, never>; isConfined?: true };
export type Kinds = Readonly<Record<string, KindRow>>;
export type SourceRow = { keys: z.ZodRawShape; open: SourceKind<never> };

/** The compiler holds what a kind takes to what its schema gives. */
const kind = <Schema extends z.ZodType>(schema: Schema, build: Kind<z.output<Schema>, never>): KindRow => ({
  schema,
  build,
});
const source = <Keys extends z.ZodRawShape>(keys: Keys, open: SourceKind<z.output<z.ZodObject<Keys>>>): SourceRow => ({
  keys,
  open,
});

/** By the key that stands in place of `execute`. */
export const KINDS: Kinds = {
  http: kind(httpSchema, httpKind),
  sql: kind(sqlSchema, sqlKind),
  process: { ...kind(processSchema, processKind), isConfined: true },
  module: { ...kind(moduleSchema, moduleKind), isConfined: true },
};

/** Entries that stand for many tools, by the key that marks them. */
export const SOURCES: Record<string, SourceRow> = {
  openapi: source(openapiKeys, openapiSource),
  mcp: source(mcpKeys, mcpSource),
  python: source(pythonKeys, pythonSource),
  aiSdk: source(aiSdkKeys, aiSdkSource),
};

export const keysOfKinds = (kinds: Kinds) =>
  Object.fromEntries(Object.entries(kinds).map(([key, { schema }]) => [key, z.optional(schema)]));

/** A declaration's further keys, which its kind reads. */
export const declarationKeys = { sandbox: sandboxSchema.optional() };
