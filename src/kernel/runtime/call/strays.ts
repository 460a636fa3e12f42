import type { CallResult, CallState } from '../events.ts';
import { hasEnded } from '../run.ts';
import type { RunScope } from '../scope.ts';
import type { Admitted } from '../middleware.ts';

/** A cancelled child's unknown outcome lies in its own session, and must hold this session's writes all the same. */
export async function findStrayWrite(
  scope: RunScope,
  _: CallState,
  { tool }: Admitted,
): Promise<CallResult | undefined> {
  if (tool.effect === 'read' && !tool.delegates) return undefined;
  const { records } = scope.services;
  for (const childRunId of scope.session.state.strayChildren.keys()) {
    const row = await records.findRun(childRunId);
    const child = row && (await records.openRun(row));
    if (child && (!hasEnded(child.status) || child.waits.length > 0)) {
      const content =
        'Not run: work that was delegated earlier may or may not have taken effect. A person must settle that first.';
      return { outcome: 'refused', content };
    }
    scope.append({ type: 'child.cleared', childRunId });
  }
  return undefined;
}
