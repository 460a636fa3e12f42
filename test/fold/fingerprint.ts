// What a fold does, as a digest of the states that it makes of kept journals. Most come from runs of the tests with
// scripted models, and stay as they are: a change to them would change every digest.
import { createHash } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { SessionFolder } from '../../src/kernel/runtime/fold/folder.ts';
import type { PluginEvents } from '../../src/kernel/runtime/fold/plugin-events.ts';
import { ROOT } from '../support/needs.ts';

const LINES = String(gunzipSync(readFileSync(join(import.meta.dirname, 'journals.jsonl.gz'))));

/** Parsed anew each time, since a state keeps and changes parts of its events. */
const journals = () => LINES.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));

/** JSON that shows maps, sets and unset fields, and not the order of an object's fields. */
const show = (state: unknown): string =>
  JSON.stringify(state, (_key, value) => {
    if (value instanceof Map || value instanceof Set) return { [value.constructor.name]: [...value] };
    if (value === undefined) return '(unset)';
    if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
  });

function digest(parts: Iterable<string>): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${part}\n`);
  return hash.digest('hex').slice(0, 16);
}

/** The state after every event, and the cases of the fold, so that a new event counts though no journal has it. */
export function kernelFingerprint(folder = new SessionFolder([])): string {
  const cases = globSync(join(ROOT, 'src/kernel/runtime/fold/*.ts')).flatMap(
    (file) => readFileSync(file, 'utf8').match(/(?<=case ')\w+\.\w+/g) ?? [],
  );
  const states = journals().flatMap((events) => {
    const state = folder.initial();
    return events.map((event) => (folder.fold(state, event), digest([show(state)])));
  });
  return digest([...[...new Set(cases)].toSorted(), show(folder.initial()), ...states]);
}

/** What each reducer makes of the plug-in's state and changes in the session's. One that no journal reaches counts by its text. */
export function pluginFingerprint(plugin: PluginEvents): string {
  const effects: string[] = [];
  const unreached = new Map(Object.entries(plugin.reducers));
  const fieldsOf = ({ plugins: _, ...session }) => Object.entries(session).map(show);
  const watched = (type: string, reduce) => (own, event, session) => {
    const before = new Set(fieldsOf(session));
    reduce(own, event, session);
    unreached.delete(type);
    effects.push(type, show(own), ...fieldsOf(session).filter((field) => !before.has(field)));
  };
  const reducers = Object.fromEntries([...unreached].map(([type, reduce]) => [type, watched(type, reduce)]));
  const folder = new SessionFolder([{ ...plugin, reducers }]);
  for (const events of journals()) folder.stateAfter(events);
  const texts = [...unreached].map(([type, reduce]) => type + String(reduce).replaceAll(/\s|__vi\w+/g, ''));
  return digest([show(plugin.initial()), ...effects, ...texts.toSorted()]);
}
