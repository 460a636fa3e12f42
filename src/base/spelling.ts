import { distance } from 'fastest-levenshtein';

/** A name without its case and separators. */
export const squeeze = (name: string): string => name.toLowerCase().replaceAll(/[-_\s]/g, '');

/** The choice that `name` most likely misspells, if any is close. */
export function nearest(name: string, choices: Iterable<string>): string | undefined {
  const wanted = squeeze(name.slice(0, 200));
  let best: string | undefined;
  let bestDistance = Math.max(2, wanted.length / 3) + 0.5;
  for (const choice of choices) {
    const apart = distance(wanted, squeeze(choice));
    if (apart < bestDistance) [best, bestDistance] = [choice, apart];
  }
  return best;
}

const MOST_LISTED = 30;

/** A sentence that points from a wrong name to the right ones. */
export function suggest(name: string, choices: Iterable<string>): string {
  const all = [...choices];
  const near = nearest(name, all);
  if (near !== undefined) return `Did you mean "${near}"?`;
  if (all.length === 0) return 'There are none.';
  return `Choose from: ${all.slice(0, MOST_LISTED).join(', ')}${all.length > MOST_LISTED ? ', …' : ''}.`;
}
