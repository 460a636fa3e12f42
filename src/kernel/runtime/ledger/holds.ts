// An unknown outcome holds every write of its session, of that session's children, and of its parents.
import type { CallState, OpenedWait } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import { hasEnded } from '../run.ts';
import type { RunScope } from '../scope.ts';

type Hold = Pick<OpenedWait, 'heldBy' | 'childRunId'>;

/** A cancelled child may have a write in flight, which is not yet known to be unknown. */
async function findStrayHold(scope: RunScope): Promise<Hold | 'soon' | undefined> {
  const { records } = scope.services;
  for (const childRunId of scope.session.state.strayChildren.keys()) {
    const row = await records.findRun(childRunId);
    const child = row && (await records.openRun(row));
    if (child && child.waits.length > 0) return { childRunId };
    if (child && !hasEnded(child.status)) return 'soon';
    scope.append({ type: 'child.cleared', childRunId });
  }
  return undefined;
}

async function findHold(scope: RunScope): Promise<Hold | 'soon' | undefined> {
  const { id } = scope.session;
  const { root = id } = familyOf(scope.run);
  const unknown = await scope.services.journal.store.listEffects({ unknownIn: root, limit: 100 });
  // The session's own are in its state, which is ahead of the store.
  const heldBy = unknown.find(({ session }) => session !== id)?.waitId;
  return heldBy ? { heldBy } : findStrayHold(scope);
}

/** Parks the call if it must wait for a person. With `soon`, ask again in a moment. */
export async function holdForFamily(scope: RunScope, call: CallState): Promise<'parked' | 'soon' | undefined> {
  const { ledger } = scope.session.state;
  const { phase } = call;
  const { settlements } = ledger;
  const hold = await findHold(scope);
  if (!hold || hold === 'soon') return hold;
  // The news that would end the wait may have come while we read.
  if (ledger.settlements !== settlements || call.phase !== phase) return 'soon';
  scope.stopping.throwIfAborted();
  const message = `${call.tool} waits until it is known whether an earlier write took effect.`;
  scope.openWait({ kind: 'child', message, callId: call.id, tool: call.tool, heldIn: phase, ...hold });
  return 'parked';
}
