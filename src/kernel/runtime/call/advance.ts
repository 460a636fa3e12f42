import { once } from 'node:events';
import type { Tool } from '../../../tools/tool.ts';
import { isHeld } from '../commands.ts';
import type { CallResult, CallState } from '../events.ts';
import { reportWrites } from '../fold/programs.ts';
import { onlyReads, passLedger, type Stamp } from '../ledger/ledger.ts';
import type { Spared } from '../ledger/repeats.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope, Producer } from '../scope.ts';
import { droppedAbove, droppedResult } from '../talk/steering.ts';
import { admit, check, readmit } from './admit.ts';
import { adopt, dispatch, mayStart, pauseIfEarly } from './dispatch.ts';
import { earlyReads } from './early-read.ts';
import { takeAnswer, unread } from './parking.ts';
import { isProgram } from './program.ts';
import { askPerson, isOutcomeUnknown, reconcile, recover } from './unknown-outcome.ts';

function refuse(scope: RunScope, call: CallState, why: CallResult | Spared): void {
  // "Not run" would be untrue of a call that an earlier try may have carried out.
  if (isOutcomeUnknown(call)) return askPerson(scope, call);
  const ending = call.phase === 'answered' ? { result: unread(call) } : 'outcome' in why ? { result: why } : why;
  scope.append({ type: 'tool.finished', callId: call.id, ...ending });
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
  const { tool } = admitted;
  let stamp: Stamp | Spared | undefined = onlyReads(admitted) ? {} : await passLedger(scope, call, admitted);
  for (const handler of scope.services.middleware.beforeStart) {
    if (!stamp || 'result' in stamp || call.phase !== phase) break;
    const result = await handler(scope, call, admitted);
    if (result) stamp = { result };
  }
  // It may have waited long for its turn.
  if (tool.traffic && stamp && !('result' in stamp) && !onlyReads(admitted))
    stamp = await passLedger(scope, call, admitted);
  // A message that is stored already must be in time to stop a write.
  if (scope.session.hasUnread && !onlyReads(admitted)) await scope.session.collect();
  const above = scope.run.task.parent && (await droppedAbove(scope, call, tool));
  if (!stamp || call.phase !== phase) return;
  const dropped = above ?? droppedResult(state, scope.run, call, tool);
  if (dropped) return refuse(scope, call, dropped);
  if ('result' in stamp) return refuse(scope, call, stamp);
  if (mayStart(scope, tool, call) && !isHeld(state, call, tool.effect)) await dispatch(scope, call, admitted, stamp);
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
  if ('outcome' in tool && call.program) {
    const told = [
      'The program cannot go on, since this agent runs no programs now.',
      ...reportWrites(call.program, true),
    ];
    return refuse(scope, call, { outcome: 'refused', content: told.join('\n\n') });
  }
  if ('outcome' in tool) return refuse(scope, call, tool);
  const above = scope.run.task.parent && (await droppedAbove(scope, call, tool));
  if (call.phase !== phase) return;
  const dropped = above ?? droppedResult(scope.session.state, scope.run, call, tool);
  if (dropped) return refuse(scope, call, dropped);
  const found = earlyReads.has(call) ? await earlyReads.get(call) : undefined;
  const early = found?.tool === tool ? found : undefined;
  if (call.phase !== phase) return;
  if (earlyReads.delete(call) && early?.tried) return adopt(scope, call, early.checked as Admitted, early.tried);
  if (phase === 'answered') return takeAnswer(scope, tool, call);
  if (phase === 'started' && isProgram(tool)) {
    const result = await tool.programOf(call).result();
    return scope.append({ type: 'tool.finished', callId: call.id, result });
  }
  if (phase === 'started') return recover(scope, tool, call);
  if (!screenOnly && scope.services.workerRegistry.mayMove(tool))
    if ((await awaitMove(scope, tool, call)) || call.phase !== phase) return;
  if (phase === 'doubted') return reconcile(scope, tool, call);
  if (!screenOnly && !mayStart(scope, tool, call) && (await pauseIfEarly(scope, tool, call))) return;

  const admitted =
    phase === 'ready'
      ? await readmit(scope, tool, call)
      : await admit(scope, call, early?.checked ?? (await check(scope, tool, call)), screenOnly);
  // While we waited, a late result may have settled the call, or another may have become an unknown outcome.
  if (!admitted || call.phase !== phase) return;
  if (!('tool' in admitted)) return refuse(scope, call, admitted);
  if (screenOnly) return scope.append({ type: 'tool.screened', callId: call.id });
  try {
    await start(scope, call, admitted);
  } finally {
    for (const handler of scope.services.middleware.afterTry) handler(scope, call);
  }
}
