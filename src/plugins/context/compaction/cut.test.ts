import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findPairingFault } from '../../../base/messages/message.ts';
import { findCut, isRequest } from './cut.ts';

function groupOf(kind: number, index: number) {
  if (kind < 2) return [{ role: 'user', content: `${index}`, ...(kind === 1 && { note: true }) }];
  const calls = Array.from({ length: kind - 2 }, (_, n) => ({ id: `${index}/${n}`, name: 't', arguments: '{}' }));
  return [{ role: 'assistant', content: '', calls }, ...calls.map(({ id }) => ({ role: 'tool', callId: id }))];
}

test('at every size, calls stay with their results, the current request stays, and something goes', () => {
  const cutsWell = (kinds, most) => {
    const messages = kinds.flatMap(groupOf);
    const sizes = messages.map(() => 1);
    const cut = findCut(messages, sizes, 0, { usual: most * 0.7, most, keepTurns: 3 });
    if (!cut) return messages.length <= Math.max(most, 1);
    const kept = messages.filter((_, index) => index >= cut.from || index === cut.request);
    expect(findPairingFault(kept)).toBeUndefined();
    expect(kept.findLast(isRequest)).toBe(messages.findLast(isRequest));
    expect(kept.length).toBeLessThan(messages.length);
    expect(kept.length).toBeLessThanOrEqual(Math.max(most, 1));
  };
  return fc.assert(fc.property(fc.array(fc.nat(5), { maxLength: 20 }), fc.nat(30), cutsWell), {
    seed: 1,
    numRuns: 2000,
  });
});
