import { messageOf } from '../../../base/errors.ts';
import { isRecord } from '../../../base/json.ts';
import type { Folder } from '../../journal/journal.ts';
import type { AnyEvent, JournalEvent } from '../events.ts';
import type { Run } from '../run.ts';
import { type Aside, initialState, type RunState, type SessionState } from '../state.ts';
import { runView } from '../views.ts';
import { FOLD_VERSION, foldKernel } from './fold.ts';
import { type EventSpan, failureKey, type PluginEvents, type Reducer } from './plugin-events.ts';

/** Events to state: the kernel's fold, then the plug-ins' reducers. An event that neither knows changes nothing. */
export class SessionFolder implements Folder<SessionState, JournalEvent> {
  /** A snapshot that was taken under another version, or with other plug-ins, is not used. */
  readonly version: string;
  readonly #plugins: readonly PluginEvents[];
  readonly #reducers = new Map<string, { name: string; reduce: Reducer<unknown, unknown> }[]>();
  readonly #modelOnly: ReadonlySet<string>;

  constructor(plugins: readonly PluginEvents[]) {
    this.#plugins = plugins;
    this.version = [FOLD_VERSION, ...plugins.map(({ name, version }) => `${name}@${version}`)].join();
    this.#modelOnly = new Set(['context.replaced', ...plugins.flatMap(({ modelOnly = [] }) => modelOnly)]);
    for (const { name, reducers } of plugins) {
      for (const [type, reduce] of Object.entries(reducers)) {
        const earlier = this.#reducers.get(type) ?? [];
        this.#reducers.set(type, [...earlier, { name, reduce: reduce as Reducer<unknown, unknown> }]);
      }
    }
  }

  initial(): SessionState {
    return initialState(Object.fromEntries(this.#plugins.map((plugin) => [plugin.name, plugin.initial()])));
  }

  /**
   * Applies one event. It reads no clock and does no I/O, so the same events always give the same state.
   * It changes `state` in place, since a copy would make every step cost as much as the whole session.
   */
  fold(state: SessionState, event: AnyEvent): void {
    const { aside } = state;
    if (event.type === 'session.deleted') {
      // The optional fields go too.
      for (const field of Object.keys(state)) Reflect.deleteProperty(state, field);
      Object.assign(state, this.initial());
    } else foldKernel(state, event as JournalEvent);
    if (state.aside !== aside) this.#moveRunFields(state, aside);
    const reducers = this.#reducers.get(event.type);
    if (!reducers) return;
    for (const { name, reduce } of reducers) {
      try {
        if (name in state.plugins) reduce(state.plugins[name], event, state);
      } catch (error) {
        // The event is in the journal for good, so to throw would lose the session. Nobody may act on half a change.
        delete state.plugins[name];
        state.plugins[failureKey(name)] = `${event.type} (${messageOf(error)})`;
      }
    }
  }

  /** Copies them to the run that has just been set aside, or back from the one that has been taken up. */
  #moveRunFields({ plugins, aside, run }: SessionState, takenUp: Aside | undefined): void {
    for (const { name, runFields } of this.#plugins) {
      const own = plugins[name];
      if (!runFields || !isRecord(own)) continue;
      if (aside) aside.plugins[name] = structuredClone(Object.fromEntries(runFields.map((key) => [key, own[key]])));
      else if (run === takenUp?.run) Object.assign(own, takenUp?.plugins[name]);
    }
  }

  stateAfter(events: Iterable<AnyEvent>): SessionState {
    const state = this.initial();
    for (const event of events) this.fold(state, event);
    return state;
  }

  /** Whether the event changes only what the model is sent, and so is left out of the transcript. */
  isModelOnly({ type }: AnyEvent): boolean {
    return this.#modelOnly.has(type);
  }

  /** How a plug-in's event reads in a timeline. */
  detailOf(event: { type: string }): string | undefined {
    return this.#plugins.find(({ details }) => details?.[event.type])?.details?.[event.type]?.(event as never);
  }

  /** How a plug-in's event shows in a trace. */
  spanOf(event: { type: string }): EventSpan | undefined {
    return this.#plugins.find(({ spans }) => spans?.[event.type])?.spans?.[event.type]?.(event as never);
  }

  runView(state: SessionState, run: RunState): Run {
    const view = runView(state, run);
    for (const plugin of this.#plugins)
      if (plugin.name in state.plugins) plugin.view?.(state.plugins[plugin.name], view);
    return view;
  }
}
