// How a plug-in puts events of its own into the journal, and keeps a state that follows from them.
import { LongreinError } from '../../../base/errors.ts';
import type { NewEvent, Stamped } from '../events.ts';
import type { Run } from '../run.ts';
import type { SessionState } from '../state.ts';

type Typed = { type: string };

/** It runs after the kernel's own fold, changes `own` in place, and must read no clock and do no I/O. */
export type Reducer<State, Event> = (own: State, event: Stamped<Event>, session: SessionState) => void;

type Reducers<State, Event extends Typed> = {
  [Type in Event['type']]: Reducer<State, Extract<Event, { type: Type }>>;
};

/** A span of a trace. It holds names from the config, and no content. */
export type EventSpan = { name: string; attributes?: Record<string, string | number | boolean | undefined> };

type ByType<Event extends Typed, Result> = {
  [Type in Event['type']]?: (event: Extract<Event, { type: Type }>) => Result;
};

/** The reducer of an event that is a record and changes no state. */
export const recordOnly = (): void => {};

export type EventsDefinition<Event extends Typed, State, Others extends Typed> = {
  /** The key of its state. The plug-in's name will do. */
  name: string;
  /** Raise it whenever the state's shape or a reducer changes: that drops the stored snapshots. */
  version: number;
  initial(): State;
  /** One for each of its own events, and for those of the kernel and of other plug-ins that concern it. */
  reducers: Reducers<State, Event> & Partial<Reducers<State, NewEvent | Others>>;
  /** Its events that change only what the model is sent, and so are left out of the transcript. */
  modelOnly?: readonly Event['type'][];
  /** The fields of its state that belong to the run that was started last. A run that is set aside gets them back. */
  runFields?: readonly (keyof State & string)[];
  /** Adds to what callers see of the run that was started last. */
  view?(own: State, run: Run): void;
  /** What a run's timeline says after the event's type. */
  details?: ByType<Event, string>;
  /** For an event that is the only record of some work. Its span starts at the event before. */
  spans?: ByType<Event, EventSpan>;
};

/** All that the fold needs of a plug-in's events. */
export type PluginEvents = {
  name: string;
  version: number;
  initial(): unknown;
  reducers: Readonly<Record<string, Reducer<never, never> | undefined>>;
  modelOnly?: readonly string[];
  runFields?: readonly string[];
  view?(own: unknown, run: Run): void;
  details?: Readonly<Record<string, ((event: never) => string) | undefined>>;
  spans?: Readonly<Record<string, ((event: never) => EventSpan | undefined) | undefined>>;
};

export interface Events<Event extends Typed, State> extends PluginEvents {
  initial(): State;
  /** The plug-in's state in that session. It throws if a reducer has thrown there. */
  of(session: SessionState): State;
  /** Journals the event in a run or a session, and folds it at once. */
  append(target: { append(event: NewEvent): void }, event: Event): void;
}

/** Where a session keeps, in place of a plug-in's state, what one of its reducers threw. */
export const failureKey = (name: string): string => `${name} failed`;

function refuseState(name: string, failure: unknown): never {
  const [problem, hint] =
    typeof failure === 'string'
      ? [`its reducer threw at ${failure}`, 'Mend the reducer and raise `version`, which folds the journal again.']
      : ['its events are not registered', 'Give them to `definePlugin` as `events`, and list that under `plugins`.'];
  throw new LongreinError('plugin_failed', `The plug-in "${name}" has no state in this session: ${problem}.`, hint);
}

export function defineEvents<Event extends Typed, State, Others extends Typed = never>(
  definition: EventsDefinition<Event, State, Others>,
): Events<Event, State> {
  const { name } = definition;
  return {
    ...definition,
    reducers: definition.reducers as PluginEvents['reducers'],
    details: definition.details as PluginEvents['details'],
    spans: definition.spans as PluginEvents['spans'],
    of: ({ plugins }) => (name in plugins ? (plugins[name] as State) : refuseState(name, plugins[failureKey(name)])),
    // The kernel passes on an event that it does not know, and its types name only its own.
    append: (target, event) => target.append(event as Typed as NewEvent),
  };
}
