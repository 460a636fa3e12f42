import type { User } from '../../base/identity.ts';
import type { Route } from '../../models/gateway.ts';
import type { ModelSettings, ProviderTool } from '../../models/model.ts';
import type { CompiledSchema } from '../../tools/schema.ts';
import type { RunLimits } from '../../tools/tool.ts';

export type ForUser<T> = T | ((context: { user: User }) => T | Promise<T>);

/** What a stage leaves out is as its agent has it. Its instructions follow the agent's. */
export type Stage = {
  instructions?: ForUser<string>;
  tools?: ForUser<readonly string[]>;
  workflows?: readonly CallableWorkflow[];
  routes?: readonly Route[];
  focus?: string;
  next: readonly string[];
};

/** An agent that another may delegate to, or hand the session over to. */
export type Colleague = {
  name: string;
  description?: string;
  handOver: boolean;
  /** The part of the parent's remaining tokens and cost that a child gets. */
  share: number;
};

/** What an agent needs to know of a workflow that is one of its tools. */
export type CallableWorkflow = {
  name: string;
  description?: string;
  permissions?: readonly string[];
  version?: string | number;
  versions: readonly unknown[];
  input?: CompiledSchema;
  limits: RunLimits;
};

export type FindAgent = (name: string) => Agent;

/** An agent's config, checked and with its names looked up. */
export interface Agent {
  name: string;
  /** The first choice, then its fallbacks. */
  routes: readonly Route[];
  instructions: ForUser<string>;
  /** Names or globs. */
  tools: ForUser<readonly string[]>;
  /** Those that it has as tools. */
  workflows?: readonly CallableWorkflow[];
  /** What a user needs in order to talk to it. */
  permissions?: readonly string[];
  providerTools?: readonly ProviderTool[];
  settings: ModelSettings;
  /** The final answer must fit it. */
  output?: CompiledSchema;
  limits: RunLimits;
  /** The first is where a task starts. */
  stages?: ReadonlyMap<string, Stage>;
  colleagues: readonly Colleague[];
}
