// The harness as users have it: the kernel's members, the plug-ins' and the server's.
import type { KernelApi } from '../kernel/api/harness.ts';
import type { RunEvent as KernelRunEvent } from '../kernel/runtime/records.ts';
import type { Task as KernelTask } from '../kernel/runtime/run.ts';
import type { Workflows } from '../kernel/workflows/config.ts';
import type { Agents } from './config/config.ts';
import type { ConsoleApi } from './console/config.ts';
import type { AddedApi, AddedKeys, Plugins } from './plugins/types.ts';
import type { ServerApi } from './server/api.ts';
import type { PluginApi, PluginEvent, Written } from './wiring.ts';

export interface Task<Agent extends string = string, Workflow extends string = string>
  extends KernelTask<Agent, Workflow>, Written<'taskKeys'> {}

/** A journal event, with the number of the record that holds it. */
export type RunEvent = KernelRunEvent<PluginEvent>;

export interface Harness<A extends Agents = Agents, W extends Workflows = Workflows, TaskKeys = unknown>
  extends KernelApi<A, W, Written<'taskKeys'> & TaskKeys, PluginEvent>, PluginApi, ServerApi, ConsoleApi {}

/** The harness of a config with these plug-ins. */
export type HarnessWith<A extends Agents, W extends Workflows, P extends Plugins> = Harness<
  A,
  W,
  AddedKeys<P, 'taskKeys'>
> &
  AddedApi<P>;

// Tools lie below the plug-ins, so only here is it known what a harness has.
declare module '../tools/tool.ts' {
  interface CallContext {
    /**
     * The harness as `harness.as(call.user)` gives it. A session runs one task at a time, so use `submit` for a task in
     * the call's own session.
     */
    readonly harness: Harness;
  }
}
