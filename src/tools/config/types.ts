// What may stand under `tools`, as users write it.
import type { Schema } from '../schema.ts';
import type { Effect, ToolDefinition } from '../tool.ts';
import type { AiSdkConfig, HttpConfig, McpConfig, OpenApiConfig, SqlConfig } from './kind-keys.ts';
import type { PythonConfig } from './python.ts';
import type { ReadyMadeConfig } from './ready-made.ts';
import type { ModuleConfig, ProcessConfig, SandboxConfig } from './sandbox.ts';

type Defined = ToolDefinition<Record<string, unknown>>;

/** Every field of a tool but its schema and its code. */
type Fields = Partial<Omit<Defined, 'name' | 'inputSchema' | 'execute'>>;

type Runs =
  | {
      /** Sends a request. */
      http: HttpConfig;
    }
  | {
      /** Runs statements on a database. */
      sql: SqlConfig;
    }
  | {
      /** Starts a program in the sandbox. */
      process: ProcessConfig;
    }
  | {
      /** Calls a JavaScript or TypeScript function in the sandbox. */
      module: ModuleConfig;
    };

/** A read that says whether a call took effect. */
type Check = Runs & {
  /** What it is given: `idempotencyKey`, the default, and any of the call's arguments. */
  arguments?: readonly string[];
  /**
   * Where its answer says true or false. `happened` by default. The call's result is the answer's `result`, or all of
   * it.
   */
  happened?: string;
  /** The HTTP status which says that the call did not happen. Without `happened`, success then says that it did. */
  absent?: number;
};

type Declarable = Omit<Fields, 'reconcile'> & { reconcile?: Check | Defined['reconcile'] };

export type ToolDeclaration = DeclarationOf<Runs>;

/** `What` holds the key of a kind. */
export type DeclarationOf<What> = Declarable & {
  name: string;
  description: string;
  inputSchema?: Schema;
  /** By default it follows from the kind. */
  effect?: Effect;
  /** What its code may use and reach. */
  sandbox?: SandboxConfig;
} & (
    | What
    | {
        /**
         * Several places that do the same job. Each try goes to a healthy one. One that fails is passed over for 10 s,
         * doubling to a minute. Those of an idempotent tool must share their record of keys.
         */
        endpoints: readonly (What & {
          /** The endpoint with most of the tool's tags is preferred. */
          tags?: readonly string[];
        })[];
      }
  );

type OfOneTool =
  | 'description'
  | 'effect'
  | 'reconcile'
  | 'outputSchema'
  | 'fallback'
  | 'once'
  | 'repeatable'
  | 'aliases'
  | 'examples';

type ImportedTools = (OpenApiConfig | McpConfig | AiSdkConfig | PythonConfig) &
  Omit<Fields, OfOneTool> & {
    /** Goes in front of each name. */
    prefix?: string;
    /** By a tool's name without the prefix. */
    overrides?: Readonly<Record<string, Declarable>>;
  };

type ReadyMade = ReadyMadeConfig & Omit<Declarable, 'effect'> & { name?: string };

/** A string is the path of a YAML file, a folder of them, or a module that exports `defineTool` results. */
export type ToolConfig = ToolDefinition | ToolDeclaration | ImportedTools | ReadyMade | string;
