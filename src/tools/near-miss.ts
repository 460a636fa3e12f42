import { distance } from 'fastest-levenshtein';
import { wordsOf } from './search/terms.ts';
import type { Tool } from './tool.ts';

// Some models put their namespace for tools in front of the name.
const NAMESPACE = /^(functions?|tools?|default_api)[.:]/;
const LONGEST_NAME = 200;
const SHORTEST_MISTYPED_WORD = 5;

const lettersOf = (word: string): string => word.split('').sort().join('');

/** `set_user` is one letter from `get_user`, and `v1` from `v2`, so only a slip inside a long word counts. */
function isSlip(typed: string, meant: string): boolean {
  if (meant.length < SHORTEST_MISTYPED_WORD || typed[0] !== meant[0] || /\d/.test(typed + meant)) return false;
  const apart = distance(typed, meant);
  return apart === 1 || (apart === 2 && lettersOf(typed) === lettersOf(meant));
}

function isNear(typed: string[], name: string): boolean {
  const meant = wordsOf(name);
  if (typed.join('') === meant.join('')) return true;
  const differing = typed.flatMap((word, at) => (word === meant[at] ? [] : [isSlip(word, meant[at] ?? '')]));
  return typed.length === meant.length && differing.length === 1 && differing[0] === true;
}

/** The one tool that a wrong name can only have meant. A guess may run a read, and nothing else. */
export function findNearMiss(name: string, tools: readonly Tool[]): Tool | undefined {
  if (name.length > LONGEST_NAME) return undefined;
  const typed = wordsOf(name.replace(NAMESPACE, ''));
  const [only, rival] = tools.filter((tool) => [tool.name, ...(tool.aliases ?? [])].some((it) => isNear(typed, it)));
  return !rival && only?.effect === 'read' ? only : undefined;
}
