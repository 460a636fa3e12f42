import type { Clock } from '../base/clock.ts';
import type { Source } from '../base/config/source.ts';
import type { Credentials, ResolveUser } from '../base/identity.ts';
import type { Log } from '../base/log.ts';
import type { Roles } from '../base/permissions.ts';
import type { RetryPolicy } from '../base/resilience/retry.ts';
import type { Route } from '../models/gateway.ts';
import type { ToolCatalog } from '../tools/config/catalog.ts';
import type { RunLimits } from '../tools/tool.ts';
import type { Agent } from './agents/agent.ts';
import type { Hooks } from './runtime/hooks.ts';
import type { Workflow } from './workflows/workflow.ts';

/** A config that has been checked, with its defaults filled in and its names looked up. */
export interface Deployment {
  store: string;
  key: string | undefined;
  revision?: string;
  /** How often a node looks at its config folder, if it does. */
  reloadMs?: number;
  /** On such a node: whether the folder now holds another revision, which may yet be refused. */
  isSuperseded?: () => Promise<boolean>;
  routes: ReadonlyMap<string, Route>;
  tools: ToolCatalog;
  agents: ReadonlyMap<string, Agent>;
  workflows: ReadonlyMap<string, Workflow>;
  roles: Roles;
  hooks: readonly Hooks[];
  limits: RunLimits;
  retry: RetryPolicy;
  log: Log;
  credentials?: Credentials;
  resolveUser?: ResolveUser;
  tenantConcurrency?: Record<string, number>;
  clock: Clock;
  source: Source;
}
