import type { Relation } from './memory.ts';
import { type Entry, entityKey, type Shelf } from './shelf.ts';

export type Edge = { relation: Relation; entry: Entry; hops: number };

export type Walk = { from: readonly string[]; hops: number; limit: number; types?: readonly string[] };

/** Follows relations in both directions, nearest first. It passes only through memories that it `allows`. */
export function walk(shelves: readonly Shelf[], way: Walk, allows: (entry: Entry) => boolean): Edge[] {
  const reached = new Map(way.from.map((name) => [entityKey(name), 0]));
  const edges = new Map<Relation, Edge>();
  for (const [name, distance] of reached) {
    if (distance === way.hops) break;
    for (const entry of shelves.flatMap(({ entities }) => entities.get(name) ?? []).filter(allows)) {
      for (const relation of entry.memory.relations ?? []) {
        const ends = [entityKey(relation.from), entityKey(relation.to)];
        if (edges.has(relation) || !ends.includes(name) || way.types?.includes(relation.type) === false) continue;
        if (edges.set(relation, { relation, entry, hops: distance + 1 }).size === way.limit) return [...edges.values()];
        for (const end of ends) if (!reached.has(end)) reached.set(end, distance + 1);
      }
    }
  }
  return [...edges.values()];
}

const isSpaced = (letter = ''): boolean => /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\d]/u.test(letter);

/** The entities whose whole name is in the text. */
export function entitiesIn(shelves: readonly Shelf[], text: string): string[] {
  const folded = entityKey(text);
  const isNamed = (name: string): boolean => {
    const at = folded.indexOf(name);
    return (
      at >= 0 &&
      name.length > 1 &&
      !(isSpaced(name[0]) && [at - 1, at + name.length].some((edge) => isSpaced(folded[edge])))
    );
  };
  return shelves.flatMap(({ entities }) => entities.keys().filter(isNamed).toArray());
}
