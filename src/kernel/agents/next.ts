import type { Effect, Tool } from '../../tools/tool.ts';
import { isProgram } from '../runtime/call/program.ts';
import { type Command, isHeld, MODEL, pauseOrMakeWay, WAIT_FOR_WORK } from '../runtime/commands.ts';
import type { CallState } from '../runtime/events.ts';
import { findSpentLimit } from '../runtime/limits.ts';
import { hasYes, type RunState, type SessionState } from '../runtime/state.ts';
import { HELD } from '../runtime/talk/hold.ts';
import { hasNews, isSilent } from '../runtime/talk/steering.ts';

export type ToolFacts = (name: string) => Tool | undefined;

/** A call to no tool is only refused, which is as harmless as a read. */
const effectOf = (call: CallState, tool: Tool | undefined): Effect => call.effect ?? tool?.effect ?? 'read';

/**
 * Reads of one answer run side by side. Anything else runs alone, in the order in which the model asked, except that a
 * call with a person's yes goes ahead of those that wait.
 */
function nextCall(
  state: SessionState,
  run: RunState,
  toolNamed: ToolFacts,
  busy: ReadonlySet<string>,
): Command | undefined {
  const allowed = (run.limits.toolCalls ?? Infinity) * (run.extensions + 1);
  // One that has gone ahead still runs alone, and is seen to first after a crash.
  const ahead = run.calls.find((call) => {
    if (!hasYes(call) || !(busy.has(call.id) || call.phase === 'started' || call.phase === 'doubted')) return false;
    const tool = toolNamed(call.tool);
    return effectOf(call, tool) !== 'read' && !isProgram(tool);
  });
  if (ahead) return busy.size > 0 ? undefined : { type: 'call', call: ahead };
  let isFirst = true;
  let onlyReads = true;
  let heldBefore = false;
  for (const call of run.calls) {
    if (call.phase === 'settled') continue;
    if (call.ordinal > allowed && call.attempts === 0) return askForMore(state, run, call, busy);
    const tool = toolNamed(call.tool);
    const effect = effectOf(call, tool);
    onlyReads &&= effect === 'read' && !isProgram(tool);
    const held = isHeld(state, call, effect);
    if (!held && !busy.has(call.id)) {
      if (isFirst || onlyReads || (busy.size === 0 && hasYes(call) && !isProgram(tool))) return { type: 'call', call };
      // So that a person sees all of an answer's approvals at once.
      const awaitsApproval = tool?.approval && call.phase === 'proposed' && !call.approved && !call.screened;
      if (heldBefore && awaitsApproval) return { type: 'call', call, screenOnly: true };
    }
    heldBefore ||= held;
    isFirst = false;
  }
  return undefined;
}

function askForMore(
  state: SessionState,
  run: RunState,
  call: CallState,
  busy: ReadonlySet<string>,
): Command | undefined {
  if (busy.size > 0 || state.waits.values().some((wait) => wait.kind === 'limit')) return undefined;
  const message = `The run has made ${call.ordinal - 1} tool calls. Approve to allow ${run.limits.toolCalls} more.`;
  return { type: 'wait', on: 'outside', open: { kind: 'limit', message } };
}

/** A program runs alone, so at most one has started. Its open calls stand before it, and hold it back as any would. */
function isProgramBusy(run: RunState, toolNamed: ToolFacts, busy: ReadonlySet<string>): boolean {
  const call = run.calls.find(({ phase, parent }) => phase !== 'settled' && !parent);
  const tool = call?.phase === 'started' && !busy.has(call.id) ? toolNamed(call.tool) : undefined;
  return isProgram(tool) && tool.programOf(call!).isBusy(busy, toolNamed);
}

/** An agent's next command. It reads no clock and awaits nothing. */
export function next(state: SessionState, run: RunState, toolNamed: ToolFacts, busy: ReadonlySet<string>): Command {
  if (isProgramBusy(run, toolNamed, busy)) return WAIT_FOR_WORK;
  const command = nextCall(state, run, toolNamed, busy);
  if (command) return command;
  if (busy.size > 0) return WAIT_FOR_WORK;
  if (run.calls.length > 0) return pauseOrMakeWay(state, run);
  if (isSilent(state, run)) return { type: 'finish', ending: HELD };
  // That run's turn is not over, and may hold a message that is under review. So it is the one to tell the outcome.
  if (state.aside?.run.task.kind === 'agent') return { type: 'finish', ending: { status: 'completed' } };
  if (hasNews(state, run)) return MODEL;
  const ending = run.conclusion ?? findSpentLimit(run);
  return ending ? { type: 'finish', ending } : MODEL;
}
