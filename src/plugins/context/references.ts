// Passing an artifact to a tool that knows nothing of artifacts.
import { isArtifactId } from '../../base/artifact.ts';
import { isRecord } from '../../base/json.ts';

/** An artifact's id in a call's arguments. */
export type Reference = {
  id: string;
  /** The tool gets the id itself, the content as text, or the content read as JSON if it is that. */
  wants: 'id' | 'text' | 'value';
  replace: (value: unknown) => void;
};

function schemaAt(schema: unknown, key: string): unknown {
  if (!isRecord(schema)) return undefined;
  return isRecord(schema.properties) ? schema.properties[key] : schema.items;
}

/** `"{{art_…}}"` stands for the content. So does a bare id, where the schema wants a list or an object. */
export function* findReferences(holder: object, schema: unknown): Generator<Reference> {
  for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
    const own = schemaAt(schema, key);
    if (typeof value === 'object' && value !== null) yield* findReferences(value, own);
    if (typeof value !== 'string') continue;
    const id = /^\{\{(.*)\}\}$/.exec(value)?.[1] ?? value;
    if (!isArtifactId(id)) continue;
    const type = isRecord(own) ? own.type : undefined;
    const isId = id === value && type !== 'array' && type !== 'object';
    const replace = (content: unknown): void => void Object.defineProperty(holder, key, { value: content });
    yield { id, wants: isId ? 'id' : type === 'string' ? 'text' : 'value', replace };
  }
}
