import { pluginError } from '../../kernel/plugin/plugin.ts';
import { defineEvents as define } from '../../kernel/runtime/fold/plugin-events.ts';

/** A plug-in's events and the state that follows from them. Each type starts with the plug-in's name and a dot. */
export const defineEvents: typeof define = (definition) => {
  const [events, { name }] = [define(definition), definition];
  return {
    ...events,
    append(target, event) {
      if (!event.type.startsWith(`${name}.`) || !Object.hasOwn(events.reducers, event.type)) {
        const hint = `The type of each of its events starts with "${name}." and has a reducer.`;
        throw pluginError(name, `cannot append "${event.type}"`, hint);
      }
      // Its reducer must see now what it will see when the journal is read again.
      events.append(target, JSON.parse(JSON.stringify(event)) as typeof event);
    },
    spans: Object.fromEntries(
      Object.entries(events.spans ?? {}).map(([type, spanOf]) => [
        type,
        (event: never) => ignoringErrors(() => spanOf?.(event)),
      ]),
    ),
    view: definition.view && ((own, run) => ignoringErrors(() => events.view?.(own, run))),
  };
};

/** A view or a span is made in the middle of an append, which must not fail. */
function ignoringErrors<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    // The run is shown without the plug-in's part.
    return undefined;
  }
}
