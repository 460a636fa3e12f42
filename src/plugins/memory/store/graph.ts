import type { Relation } from './memory.ts';
import { type Entry, entityKey, type Shelf } from './shelf.ts';
import type { Allows } from './sight.ts';

/** `place` is the relation's among those of its memory. */
export type Edge = { relation: Relation; place: number; entry: Entry; hops: number };

export type Walk = {
  from: readonly string[];
  hops: number;
  limit: number;
  types?: readonly string[];
  sinceMs?: number;
  untilMs?: number;
};

/** One hop: the entries with a relation that touches one of `names`. It may leave out what the walk would not take. */
export type Around = (shelf: Shelf, names: readonly string[], way: Walk) => Promise<Entry[]>;

/** From the sealed pages and records in SQL. */
export const aroundInStore: Around = async ({ entities }, names) => names.flatMap((name) => entities.get(name) ?? []);

/** Follows relations in both directions, nearest first. It passes only through memories that it `allows`. */
export async function walk(shelves: readonly Shelf[], way: Walk, allows: Allows, around: Around): Promise<Edge[]> {
  const reached = new Set(way.from.map(entityKey));
  const edges = new Map<Relation, Edge>();
  let front = new Set(reached);
  for (let hops = 1; hops <= way.hops && front.size > 0; hops++) {
    const next = new Set<string>();
    for (const shelf of shelves) {
      const names = [...front].filter((name) => shelf.entities.has(name));
      const entries = names.length > 0 ? [...new Set(await around(shelf, names, way))] : [];
      for (const entry of entries.filter(allows).sort((a, b) => a.card.seq - b.card.seq)) {
        for (const [place, relation] of (entry.card.relations ?? []).entries()) {
          const ends = [entityKey(relation.from), entityKey(relation.to)];
          if (edges.has(relation) || way.types?.includes(relation.type) === false) continue;
          if (!ends.some((end) => front.has(end))) continue;
          if (edges.set(relation, { relation, place, entry, hops }).size === way.limit) return [...edges.values()];
          for (const end of ends) if (!reached.has(end)) next.add(end);
        }
      }
    }
    for (const name of (front = next)) reached.add(name);
  }
  return [...edges.values()];
}

const isSpaced = (letter = ''): boolean => /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\d]/u.test(letter);

/** The entities whose whole name is in the text. */
export function entitiesIn(shelves: readonly Shelf[], text: string): string[] {
  const folded = entityKey(text);
  const isNamed = (name: string): boolean => {
    for (let at = folded.indexOf(name); at >= 0 && name.length > 1; at = folded.indexOf(name, at + 1))
      if (!isSpaced(name[0]) || !(isSpaced(folded[at - 1]) || isSpaced(folded[at + name.length]))) return true;
    return false;
  };
  return shelves.flatMap(({ entities }) => entities.keys().filter(isNamed).toArray());
}
