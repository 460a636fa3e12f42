// What a plug-in declares and what it is given. Longrein's own plug-ins and users' use the same interface.
import type * as z from 'zod';
import type { Clock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Log, LogEntry } from '../../base/log.ts';
import type { ToolKinds } from '../../tools/kinds/kind.ts';
import type { KernelApi } from '../api/harness.ts';
import type { CommandsModule } from '../cli/cli.ts';
import type { Finding } from '../cli/finding.ts';
import type { Deployment } from '../deployment.ts';
import type { Journal } from '../journal/journal.ts';
import type { SessionRow } from '../journal/store.ts';
import type { Addresses } from '../runtime/addresses.ts';
import type { AuditEntry } from '../runtime/audit-entry.ts';
import type { AcceptedTask } from '../runtime/events.ts';
import type { PluginEvents } from '../runtime/fold/plugin-events.ts';
import type { Hooks } from '../runtime/hooks.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Middleware } from '../runtime/scope.ts';
import type { ReplySubscriber } from '../runtime/talk/subscriber.ts';
import type { Erasure } from '../stores/backup/erasure-list.ts';
import type { Database } from '../stores/database.ts';
import type { Migration } from '../stores/migrations/migration.ts';
import type { HttpRoute } from './route.ts';
import type { Job, Supervisor } from './supervisor.ts';

type Awaitable<T> = T | Promise<T>;
type Shape = z.ZodRawShape;
export type NoKeys = Record<never, never>;
export type Checked<Keys extends Shape> = [keyof Keys] extends [never] ? NoKeys : z.output<z.ZodObject<Keys>>;

/** What `host.seal` makes. Store both parts. */
export type Sealed = { keyId: string; body: Uint8Array };

/** One open store and the runtime on it. */
export type Host<Api = KernelApi> = {
  readonly database: Database;
  /** The pseudonyms for a table's `owner`, `session` and `tenant`. */
  readonly addresses: Addresses;
  readonly clock: Clock;
  readonly log: Log;
  /** Aborts when the harness starts to close. */
  readonly closing: AbortSignal;
  /** The harness as callers have it. It is there once every plug-in has started. */
  harness(this: void): Api;
  /** Keeps the store open until the work has ended. Throws `harness_closed` if it is too late for that. */
  operate<Result>(this: void, work: () => Promise<Result>): Promise<Result>;
  /** Resolves once the entry is in the audit log. */
  audit(this: void, entry: AuditEntry): Promise<void>;
  /** A keyed hash, to find a row by something that must not stand in it. `kind` is the plug-in's own word. */
  pseudonym(this: void, kind: string, ...parts: string[]): string;
  /** Encrypts JSON with the user's key, which an erasure destroys. It opens only for the same `place`. */
  seal(this: void, user: User, place: string, value: unknown): Promise<Sealed>;
  unseal<Value>(this: void, place: string, sealed: Sealed): Promise<Value>;
  /** These four are the kernel's own parts, and may change with any release. */
  readonly deployment: Deployment;
  readonly journal: Journal;
  readonly runtime: Runtime;
  readonly jobs: Pick<Supervisor, 'runIfDue'>;
};

/** A plug-in that has been started on a host. */
export type Started<TaskKeys extends Shape = Shape, Api = object> = {
  middleware?: Middleware;
  /** Takes the plug-in's own fields of a task, and puts on `task` what is to be journaled with it. */
  accept?(given: Checked<TaskKeys>, task: AcceptedTask): Awaitable<void>;
  /** The members that it adds to the harness or, with a `viewer`, to `harness.as(viewer)`. */
  api?(viewer: User | undefined, base: KernelApi): Api;
  /** Replaces members of the kernel's own, for example to filter what they give. */
  wrapApi?(viewer: User | undefined, base: KernelApi): Partial<KernelApi>;
  /** Gets each message to a session's user: at least once and in order, also across restarts. */
  onReply?: ReplySubscriber;
  /** Gets each wait once it is committed, at least once, as the hook of that name does. */
  onWait?: Hooks['onWait'];
  /** Sees every log entry before it is written, and may change it. */
  log?(entry: LogEntry): LogEntry;
  /** A cache that all nodes share, for sealed copies of sessions and prompts. The first one counts. */
  copies?: Journal['copies'];
  /** Further tags of a tool, by which its calls find a worker or an endpoint. */
  toolTags?(tool: string): Promise<readonly string[]>;
  /** Workers run them. */
  jobs?: readonly Job[];
  /** The store has been restored, and no node has used it yet. `erasures` are those since its backup. */
  restored?(erasures: () => AsyncIterable<Erasure>, backupAt: string): Promise<void>;
  /** A restore has copied records into a journal of stored content, whose tables must now follow. */
  reindexContent?(journal: SessionRow): Promise<void>;
  /** Only Longrein's own: awaited when the store is opened, and before any session is driven. */
  checkStore?(started: readonly Started[]): Promise<void>;
  /** After the runs have been handed back, and before the store is closed. */
  close?(): unknown;
};

/** The checked config, as far as the plug-in has declared it. */
export type Setup<ConfigKeys extends Shape = Shape, AgentKeys extends Shape = Shape> = {
  config: Checked<ConfigKeys>;
  agents: ReadonlyMap<string, Checked<AgentKeys>>;
  /** An error to throw, which names the place in the config, with its file and line if it has them. */
  configError(this: void, path: (string | number)[], problem: string, hint: string): LongreinError;
  deployment: Deployment;
};

/** What a plug-in adds to `longrein check` and `longrein doctor`. */
export type Checks = {
  /** What is valid, and yet most likely not what was meant. Both commands print it. */
  warnings?(): string[];
  /** For `check`: throws if a file that is otherwise read later is invalid. It contacts nothing. */
  files?(): Promise<void>;
  /** For `doctor`: tries the services that the plug-in uses. */
  doctor?(): Promise<Finding[]>;
};

/** A plug-in that has read its config. */
export type Configured<TaskKeys extends Shape = Shape, Api = object, Provides = unknown> = {
  /** What the wiring may pass to other plug-ins. */
  provides?: Provides;
  checks?: Checks;
  /** It may be called for several hosts, such as a replay's. */
  start?(host: Host): Started<TaskKeys, Api>;
};

/** What can be known of a plug-in without a config. */
export type Declaration<
  ConfigKeys extends Shape = Shape,
  AgentKeys extends Shape = Shape,
  TaskKeys extends Shape = Shape,
  Events extends PluginEvents = PluginEvents,
  Routes extends HttpRoute = HttpRoute,
> = {
  name: string;
  /**
   * Its keys at the top of the config, on each agent, and on a task. Each is a Zod schema. Those in `field` also read
   * the text that `${ENV}` gives.
   */
  config?: ConfigKeys;
  agentConfig?: AgentKeys;
  taskKeys?: TaskKeys;
  /** They are folded whatever the config says, so that old journals give the same state. */
  events?: Events;
  /** The migrations that make its tables, oldest first. A store gets those that it lacks when it is opened. */
  tables?: readonly Migration[];
  /** By the key that stands in a tool's declaration in place of `execute`. */
  toolKinds?: ToolKinds;
  /** Its HTTP routes. Only a server asks for them, so import them here and the cold start does not pay. */
  routes?: () => Awaitable<readonly Routes[]>;
  /** Loads its commands. Only the command line calls it. */
  commands?(): Promise<CommandsModule>;
  /** Its error codes that mean a wrong call, on which a command exits with 2. */
  usageErrors?: readonly string[];
};

export type Plugin<
  ConfigKeys extends Shape = Shape,
  AgentKeys extends Shape = Shape,
  TaskKeys extends Shape = Shape,
  Events extends PluginEvents = PluginEvents,
  Needs = void,
  Api = object,
  Provides = unknown,
  Routes extends HttpRoute = HttpRoute,
> = Declaration<ConfigKeys, AgentKeys, TaskKeys, Events, Routes> & {
  configure(setup: Setup<ConfigKeys, AgentKeys>, needs: Needs): Promise<Wired<TaskKeys, Api, Provides>>;
  /** Tells it from the definition that it was made of. */
  isPlugin: true;
};

/** A configured plug-in, with its declaration. */
export type Wired<TaskKeys extends Shape = Shape, Api = object, Provides = unknown> = Declaration & {
  provides: Provides;
  checks?: Checks;
  start(host: Host): Started<TaskKeys, Api>;
};

export const pluginError = (name: string, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_config', `The plug-in "${name}" ${problem}.`, hint);

function join<Whole extends object>(name: string, parts: readonly (Whole | undefined)[]): Whole {
  if (parts.some((part) => part instanceof Promise))
    throw pluginError(name, 'has an async `start`', 'Wait in `configure`, or connect at the first use.');
  const keys = parts.flatMap((part) => Object.keys(part ?? {}));
  const twice = keys.find((key, index) => keys.indexOf(key) < index);
  if (twice) throw pluginError(name, `gives \`${twice}\` twice`, 'Keep one of them.');
  return Object.assign({}, ...parts) as Whole;
}

export function definePlugin<
  ConfigKeys extends Shape = NoKeys,
  AgentKeys extends Shape = NoKeys,
  TaskKeys extends Shape = NoKeys,
  Events extends PluginEvents = never,
  Needs = void,
  Api = NoKeys,
  Provides = undefined,
  Routes extends HttpRoute = never,
  Kinds extends Shape = NoKeys,
>(
  definition: Omit<Declaration<ConfigKeys, AgentKeys, TaskKeys, Events, Routes>, 'toolKinds'> & {
    toolKinds?: ToolKinds<Kinds>;
    /** Short for a `start` that returns them. */
    middleware?: Middleware;
    jobs?: readonly Job[];
    /** Short for a `configure` that returns only `start`. */
    start?(host: Host, setup: Setup<ConfigKeys, AgentKeys>): Started<TaskKeys, Api>;
    /** Checks what the schema cannot, and opens nothing. `needs` comes from the wiring. */
    configure?(setup: Setup<ConfigKeys, AgentKeys>, needs: Needs): Awaitable<Configured<TaskKeys, Api, Provides>>;
  },
): Plugin<ConfigKeys, AgentKeys, TaskKeys, Events, Needs, Api, Provides, Routes> & { toolKinds?: ToolKinds<Kinds> } {
  const { middleware, jobs } = definition;
  return {
    ...definition,
    isPlugin: true,
    async configure(setup, needs) {
      const configured = await definition.configure?.(setup, needs);
      const start = (host: Host): Started<TaskKeys, Api> =>
        join(definition.name, [
          { ...(middleware && { middleware }), ...(jobs && { jobs }) },
          definition.start?.(host, setup),
          configured?.start?.(host),
        ]);
      return { ...definition, provides: configured?.provides as Provides, checks: configured?.checks, start };
    },
  };
}

/** Makes one thing for each host, when it is first asked for. A plug-in provides what needs an open store this way. */
export function perHost<Made>(make: (host: Host) => Made): (host: Host) => Made {
  const made = new WeakMap<Runtime, Made>();
  return (host) => {
    if (!made.has(host.runtime)) made.set(host.runtime, make(host));
    return made.get(host.runtime) as Made;
  };
}
