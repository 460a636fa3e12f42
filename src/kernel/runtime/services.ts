import type { User } from '../../base/identity.ts';
import type { Addresses } from './addresses.ts';
import type { Records } from './records.ts';
import type { Run } from './run.ts';
import type { Journal } from '../journal/journal.ts';
import type { Wakeups } from '../journal/wakeups.ts';
import type { WorkerRegistry } from './worker-registry.ts';
import type { Clock } from '../../base/clock.ts';
import type { Log } from '../../base/log.ts';
import type { Roles } from '../../base/permissions.ts';
import type { Tool } from '../../tools/tool.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Command } from './commands.ts';
import type { AcceptedTask, CallResult } from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import type { HookRunner } from './hooks.ts';
import type { MiddlewareStack } from './middleware.ts';
import type { InboxMessage } from './inbox.ts';
import type { RunScope } from './scope.ts';
import type { CallState } from './state.ts';
import type { Watchers } from './watchers.ts';

/** Gives the driver its commands. There are two: agents and workflows. */
export interface Producer {
  /** Runs once for each run, after `onTaskStart`. */
  prepare(): Promise<void>;
  /** `busy` holds the ids of the calls in flight. */
  next(busy: ReadonlySet<string>): Command;
  /** Carries out a `model` command. */
  think(): Promise<void>;
  /** The tool behind a call, or the result that says why there is none. */
  toolFor(call: CallState): Tool | CallResult;
}

/** Gives a user's fresh token for a service, or nothing if they have not connected it. It is never stored. */
export type Credentials = (asked: {
  user: User;
  name: string;
  tool: string;
}) => string | null | undefined | Promise<string | null | undefined>;

/** Gives a user's roles and claims as they are now. Nothing means that the user is gone, and has no roles. */
export type ResolveUser = (user: User) => Partial<User> | null | undefined | Promise<Partial<User> | null | undefined>;

/** What the runtime needs from the harness around it. */
export type Services = {
  clock: Clock;
  log: Log;
  journal: Journal;
  folder: SessionFolder;
  wakeups: Wakeups;
  workerRegistry: WorkerRegistry;
  hooks: HookRunner;
  middleware: MiddlewareStack;
  roles: Roles;
  tools: ToolRegistry;
  watchers: Watchers;
  /** Aborts when the harness starts to close. */
  closing: AbortSignal;
  /** Throws if the run's agent or workflow is not in this config. */
  producerFor(scope: RunScope): Producer;
  /** The config's, if it has one. */
  revision?: string;
  credentials?: Credentials;
  resolveUser?: ResolveUser;
  addresses: Addresses;
  records: Records;
  /** Drives a delegated run here, until it ends or waits. */
  runChild(task: AcceptedTask, signal: AbortSignal): Promise<Run>;
  /** The session has been sent a message, and the sender will not drive it. */
  wake(sessionId: string): void;
  send(sessionId: string, message: InboxMessage): Promise<void>;
  /** Gets a message to its session, wherever that is held, and keeps trying through an outage. */
  sendEventually(sessionId: string, message: InboxMessage): void;
};
