// The contract between a kind of tool and the registry.
import type * as z from 'zod';
import type { Clock } from '../../base/clock.ts';
import type { Log } from '../../base/log.ts';
import type { JsonSchema } from '../../models/model.ts';
import type { RevisionCode } from '../../sandbox/revision-code.ts';
import type { CallContext, Effect, ToolDefinition } from '../tool.ts';

export interface KindContext {
  /** Relative paths start here: the folder of the file that holds the declaration. */
  readonly folder: string;
  readonly clock: Clock;
  readonly log: Log;
  /** The code of the config's revision, on a node that follows one. */
  readonly code?: RevisionCode;
  /** A config error that names the declaration's file and line. */
  wrong(problem: string, hint: string): Error;
}

/** The rest of the declaration that holds a kind's key. */
export interface Declared {
  readonly name: string;
  /** With the bound arguments. */
  readonly inputSchema: JsonSchema;
  /** Absent when the declaration leaves it to the kind. */
  readonly effect?: Effect;
}

export interface Implementation {
  /** The declared effect, or else the kind's default. */
  readonly effect: Effect;
  /** The kind's own default, where it is not the usual one. */
  readonly timeoutMs?: number;
  execute(args: Record<string, unknown>, call: CallContext): unknown;
  /** Called when the tool is replaced or the harness closes. Calls in flight may still end. */
  close?(): Promise<void>;
}

/** Turns a declaration's key, such as `http`, into code. It checks what it can, and connects on the first call. */
export type Kind<Config, Extra = unknown> = (
  config: Config,
  tool: Declared & Extra,
  context: KindContext,
) => Implementation | Promise<Implementation>;

/** Kinds by their key. `schema` checks what stands under that key, and `build` gets the result. */
export type ToolKinds<Schemas extends z.ZodRawShape = z.ZodRawShape> = {
  readonly [Key in keyof Schemas]: {
    schema: Schemas[Key];
    build(config: z.output<Schemas[Key]>, tool: Declared, context: KindContext): ReturnType<Kind<unknown>>;
  };
};

export type SourcedTool = ToolDefinition<Record<string, unknown>> & {
  tags?: readonly string[];
  /** The same tool under an effect that the config gives it, which changes what its failures mean. */
  withEffect?(effect: Effect): SourcedTool;
};

/** Many tools from one entry, such as an MCP server. */
export interface ToolSource {
  /** The list when the source was opened. */
  readonly tools: readonly SourcedTool[];
  /** `listener` gets the whole new list each time that it changes. */
  onChange?(listener: (tools: readonly SourcedTool[]) => void): void;
  /** Asks for the list again, on a new connection if need be. */
  relist?(): Promise<void>;
  close?(): Promise<void>;
}

/** May read a document or reach a server, to learn its tools. */
export type SourceKind<Config> = (config: Config, context: KindContext) => Promise<ToolSource>;
