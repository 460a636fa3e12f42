// What a simulated task asks for.
import type { World } from './world.ts';

export const CARD = '4111111111111111';

export const TOOLS = {
  look: { effect: 'read' },
  pay: { effect: 'write' },
  checkedPay: { effect: 'write', checked: true },
  approvedPay: { effect: 'write', approval: true },
  keyedPay: { effect: 'idempotent' },
  laterPay: { effect: 'write', callsBack: true },
};

/** Each `op` is meant to happen once at most. All but `name`, `op`, `card` and `errand` is for workflows. */
export type Item = {
  name: keyof typeof TOOLS | 'delegate' | 'sleep' | 'ask';
  op: string;
  card?: string;
  errand?: Errand;
  sleepMs?: number;
  /** Through `flow.step`, and not `flow.tool`. */
  inline?: boolean;
  /** Another tool does the same op, so a fallback that runs too soon shows as a repeated write. */
  fallsBack?: boolean;
  undoable?: boolean;
};

/** Groups of items. Those of one group are asked for together. */
export type Errand = Item[][];

export const itemsOf = (errand: Errand): Item[] =>
  errand.flat().flatMap((item) => [item, ...itemsOf(item.errand ?? [])]);

export function newErrand(world: World, prefix: string, doer: 'workflow' | 'agent' | 'helper'): Errand {
  const most = doer === 'helper' ? 2 : 3;
  const some = (make) => Array.from({ length: world.between(1, most) }, (_, index) => make(index));
  const others = { workflow: ['delegate', 'sleep', 'ask'], agent: ['delegate'], helper: [] }[doer];

  function newItem(op: string): Item {
    const name = world.pick([...Object.keys(TOOLS), ...others]);
    if (name === 'delegate') return { name, op, errand: newErrand(world, op, 'helper') };
    if (name === 'sleep') return { name, op, sleepMs: world.pick([0, 500, 15_000]) };
    if (doer !== 'workflow') return { name, op, card: world.has.masking ? CARD : undefined };
    if (name === 'ask' || name === 'look') return { name, op };
    const inline = name !== 'approvedPay' && world.chance(0.5);
    return { name, op, inline, fallsBack: world.chance(0.4), undoable: world.chance(0.5) };
  }
  return some((group) => some((place) => newItem(`${prefix}.${group}.${place}`)));
}
