import type { Journal } from '../journal/journal.ts';
import type { Clock } from '../clock.ts';
import type { Log } from '../log.ts';
import type { Roles } from '../security/permissions.ts';
import type { Tool } from '../tools/tool.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { Command } from './commands.ts';
import type { CallResult } from './events.ts';
import type { HookRunner } from './hooks.ts';
import type { Layers } from './layers.ts';
import type { SessionLetter } from './letters.ts';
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

/** What the runtime needs from the harness around it. */
export type Services = {
  clock: Clock;
  log: Log;
  journal: Journal;
  hooks: HookRunner;
  layers: Layers;
  roles: Roles;
  tools: ToolRegistry;
  watchers: Watchers;
  /** Aborts when the harness starts to close. */
  closing: AbortSignal;
  /** Throws if the run's agent or workflow is not in this config. */
  producerFor(scope: RunScope): Producer;
  /** Gets a letter to its session, wherever that is held, and keeps trying through an outage. */
  sendEventually(sessionId: string, letter: SessionLetter): void;
};
