import type { Journal } from '../journal/journal.ts';
import type * as z from 'zod';
import type { Deployment } from '../deployment.ts';
import type { Source } from '../../base/config/source.ts';
import type { Harness } from '../api/harness.ts';
import type { LogEntry } from '../../base/log.ts';
import type { AcceptedTask } from '../runtime/events.ts';
import type { Middleware } from '../runtime/middleware.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { User } from '../../base/identity.ts';
import type { Database } from '../stores/database.ts';

type Shape = z.ZodRawShape;
type Checked<S extends Shape> = z.output<z.ZodObject<S>>;

/** What a started feature may use. `runtime` and `harness` are there once every feature has started. */
export interface Host {
  deployment: Deployment;
  database: Database;
  journal: Journal;
  readonly runtime: Runtime;
  readonly harness: Harness;
}

/** A started feature. */
export type Part<Task extends Shape = Shape> = {
  layer?: Middleware;
  /** Takes the feature's own fields of a task, and puts on `task` what is to be journaled with it. */
  accept?(given: Checked<Task>, task: AcceptedTask): void | Promise<void>;
  /** The feature's members of the harness or, with a `viewer`, of `harness.as(viewer)`. */
  api?(viewer: User | undefined, base: Harness): Partial<Harness>;
  /** Sees every log entry before it is written, and may change it. */
  log?(entry: LogEntry): LogEntry;
  /** Runs beside `harness.work()` until the signal aborts. With `until: 'idle'`, it does what is due now. */
  work?(options: { until?: 'idle'; signal: AbortSignal }): Promise<void>;
  /** After the runs have been handed back, and before the store is closed. */
  close?(): void | Promise<void>;
};

/** Joins a feature's keys to the config, and its layer and API to the harness. */
export type Feature<Config extends Shape = Shape, Agent extends Shape = Shape, Task extends Shape = Shape> = {
  configKeys?: Config;
  agentKeys?: Agent;
  taskKeys?: Task;
  /** Checks what the schema cannot, and opens nothing. Returns the function that starts the feature. */
  configure(given: {
    config: Checked<Config>;
    agents: ReadonlyMap<string, Checked<Agent>>;
    deployment: Deployment;
    source: Source;
  }): Starter<Task> | Promise<Starter<Task>>;
};

export type Starter<Task extends Shape = Shape> = (host: Host) => Part<Task>;

export const defineFeature = <Config extends Shape, Agent extends Shape, Task extends Shape>(
  feature: Feature<Config, Agent, Task>,
): Feature => feature as unknown as Feature;
