// The waits that a session's user is told of. Those of a child stand in for the wait that its parent is parked on.
import { isRecord } from '../../../base/json.ts';
import type { OpenedWait, ShownWait } from '../events.ts';
import { endsByItself } from '../state.ts';
import { noticeOf } from './notices.ts';

export function shownOf(wait: OpenedWait): ShownWait[] {
  if (wait.kind !== 'child') return [{ id: wait.id, kind: wait.kind, notice: noticeOf(wait) }];
  return (isRecord(wait.args) && (wait.args.waits as ShownWait[] | undefined)) || [];
}

/** The `args` of the wait that a parent is parked on. */
export const argsForChild = (waits: ShownWait[]) => ({
  endsByItself: waits.length > 0 && waits.every(endsByItself),
  waits,
});
