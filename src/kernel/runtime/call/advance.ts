import { once } from 'node:events';
import type { Tool } from '../../../tools/tool.ts';
import { isHeld } from '../commands.ts';
import type { CallResult, CallState } from '../events.ts';
import type { Admitted } from '../middleware.ts';
import { hasEnded } from '../run.ts';
import type { RunScope, Producer } from '../scope.ts';
import { admit, readmit } from './admit.ts';
import { dispatch, mayStart, pauseIfEarly } from './dispatch.ts';
import { takeAnswer, unread } from './parking.ts';
import { askPerson, isOutcomeUnknown, reconcile, recover } from './unknown-outcome.ts';

/** A cancelled child's unknown outcome lies in its own session, and must hold this session's writes all the same. */
async function findStrayWrite(scope: RunScope, _: CallState, { tool }: Admitted): Promise<CallResult | undefined> {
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

function refuse(scope: RunScope, call: CallState, result: CallResult): void {
  // "Not run" would be untrue of a call that an earlier try may have carried out.
  if (isOutcomeUnknown(call)) askPerson(scope, call);
  else
    scope.append({ type: 'tool.finished', callId: call.id, result: call.phase === 'answered' ? unread(call) : result });
}

/** If the tool belongs on other workers, waits for the driver to hand the run over, and returns true. */
async function awaitMove({ services, session, stopping }: RunScope, tool: Tool, call: CallState): Promise<boolean> {
  const tag = await services.workerRegistry.tagFor(tool);
  if (tag === undefined) return false;
  session.awaitedTags.set(call.id, tag);
  session.wake();
  if (!stopping.aborted) await once(stopping, 'abort');
  return true;
}

async function start(scope: RunScope, call: CallState, admitted: Admitted): Promise<void> {
  const { phase } = call;
  const { state } = scope.session;
  const { beforeStart } = scope.services.middleware;
  for (const check of state.strayChildren.size > 0 ? [findStrayWrite, ...beforeStart] : beforeStart) {
    const result = await check(scope, call, admitted);
    if (call.phase !== phase) return;
    if (result) return refuse(scope, call, result);
  }
  const { tool } = admitted;
  if (mayStart(scope, tool, call) && !isHeld(state, call, tool.effect)) await dispatch(scope, call, admitted);
}

/**
 * The call pipeline, for every kind of tool and every caller. Each visit takes the call one phase further, or
 * sleeps; the driver comes back until the call is settled or held.
 */
export async function advanceCall(
  scope: RunScope,
  producer: Producer,
  call: CallState,
  screenOnly: boolean,
): Promise<void> {
  const { phase } = call;
  const tool = producer.toolFor(call);
  if ('outcome' in tool) return refuse(scope, call, tool);
  if (phase === 'answered') return takeAnswer(scope, tool, call);
  if (phase === 'started') return recover(scope, tool, call);
  if (!screenOnly && scope.services.workerRegistry.mayMove(tool))
    if ((await awaitMove(scope, tool, call)) || call.phase !== phase) return;
  if (phase === 'doubted') return reconcile(scope, tool, call);
  if (!screenOnly && !mayStart(scope, tool, call) && (await pauseIfEarly(scope, tool, call))) return;

  const admitted = phase === 'ready' ? await readmit(scope, tool, call) : await admit(scope, tool, call, screenOnly);
  // While we waited, a late result may have settled the call, or another may have become an unknown outcome.
  if (!admitted || call.phase !== phase) return;
  if ('outcome' in admitted) return refuse(scope, call, admitted);
  if (screenOnly) return scope.append({ type: 'tool.screened', callId: call.id });
  try {
    await start(scope, call, admitted);
  } finally {
    for (const handler of scope.services.middleware.afterTry) handler(scope, call);
  }
}
