// The effect ledger, which every write passes on its way to `tool.started`.
import { sleep } from '../../../base/clock.ts';
import { digestValue } from '../../../base/json.ts';
import type { StoredEffect } from '../../journal/effects.ts';
import type { CallState, EffectKey, EventOf } from '../events.ts';
import { effectIdOf } from '../fold/ledger.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';
import { holdForFamily } from './holds.ts';
import { allKeysOf, hasFamily, onceKeysOf, stableKeyOf } from './keys.ts';
import { alreadyDone, findRepeat, type Spared } from './repeats.ts';

/** The ledger's part of a `tool.started`. */
export type Stamp = Pick<EventOf<'tool.started'>, 'keys' | 'argsDigest' | 'idempotencyKey'>;

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;

export const onlyReads = ({ tool }: Admitted): boolean => tool.effect === 'read' && !tool.delegates;

/** Marks the keys that are free to take, and gives the first effect that is in the way. */
async function lookUp({ services, run }: RunScope, call: CallState, keys: EffectKey[]) {
  const { store } = services.journal;
  const rows = keys.length > 0 ? await store.readEffectKeys(keys.map(({ id }) => id)) : [];
  const generations: number[] = [];
  for (const key of keys) {
    const row = rows.find(({ id }) => id === key.id);
    const isFree = !row || (row.freeInMs ?? Infinity) <= 0;
    if (isFree) key.take = row ? row.generation + 1 : 0;
    else if (row.effect !== effectIdOf(run, call) || row.freeInMs !== null) {
      const [holder] = await store.listEffects({ id: row.effect, limit: 1 });
      return { generations, isTaken: true, holder, ofTurn: key.ofTurn };
    }
    generations.push(key.take ?? row?.generation ?? 0);
  }
  return { generations, isTaken: false };
}

/** Before approval, so that nobody is asked about a call that would not run. It takes no key and waits for none. */
export async function findDone(scope: RunScope, call: CallState, admitted: Admitted): Promise<Spared | undefined> {
  const keys = await onceKeysOf(scope, call, admitted);
  if ('outcome' in keys) return { result: keys };
  // The key comes first: no second request could get past it, so the model must not be invited to make one.
  const { holder } = await lookUp(scope, call, keys);
  return holder?.outcome === 'succeeded'
    ? alreadyDone(scope, call, admitted, holder)
    : findRepeat(scope, call, admitted);
}

function unsettled({ tool }: Admitted, holder: StoredEffect | undefined): Spared {
  const how =
    holder?.outcome === 'running' ? 'is still under way' : 'may have taken effect. A person must settle that first';
  const content = `Not run: ${tool.name} may run only once for this key, and another call with it ${how}.`;
  return { result: { outcome: 'refused', content, onceKey: 'held' } };
}

/** Lets a write start, spares it, or has it wait. Returns nothing if the call is parked or has moved on. */
export async function passLedger(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
): Promise<Stamp | Spared | undefined> {
  const { tool, args } = admitted;
  const { clock } = scope.services;
  const { phase } = call;
  const once = await onceKeysOf(scope, call, admitted);
  if ('outcome' in once) return { result: once };
  // The deadline as it was first seen, so that the holder's retries do not stretch the wait.
  let awaited: Pick<StoredEffect, 'id' | 'deadlineMs'> | undefined;

  for (let pauseMs = FIRST_PAUSE_MS; call.phase === phase; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    // A delegation writes nothing itself, and a call in doubt is only finishing what it began.
    const isNewWrite = tool.effect !== 'read' && !call.inDoubt;
    const hold = isNewWrite && hasFamily(scope) ? await holdForFamily(scope, call) : undefined;
    if (hold === 'parked') return undefined;
    if (!hold) {
      const keys = tool.effect === 'read' ? [] : allKeysOf(scope, call, admitted, once);
      const { generations, isTaken, holder, ofTurn } = await lookUp(scope, call, keys);
      // After the keys, so that a success that has just freed one is seen.
      const repeat = isNewWrite ? await findRepeat(scope, call, admitted) : undefined;
      if (repeat) return repeat;
      if (!isTaken) {
        const first = once[0] && { id: once[0].id, generation: generations[0] ?? 0 };
        const idempotencyKey = stableKeyOf(scope, call, admitted, first);
        return keys.length > 0 ? { keys, argsDigest: digestValue(args), idempotencyKey } : { idempotencyKey };
      }
      if (holder?.outcome === 'succeeded') return alreadyDone(scope, call, admitted, holder, ofTurn);
      if (awaited?.id !== holder?.id) awaited = holder;
      const isAboutToBeFree = holder?.outcome === 'failed' || holder?.outcome === 'skipped';
      if (!isAboutToBeFree && (awaited?.deadlineMs ?? 0) <= clock.nowMs()) return unsettled(admitted, holder);
    }
    await sleep(clock, pauseMs, scope.stopping);
    scope.stopping.throwIfAborted();
  }
  return undefined;
}
