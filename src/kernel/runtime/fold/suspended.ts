// A program whose call waits for a person leaves its turn with that call, and comes back in a follow-up run.
import type { AcceptedTask, CallState } from '../events.ts';
import { findCall, type RunState, type SessionState } from '../state.ts';
import { settle } from './calls.ts';
import { reportWrites } from './programs.ts';

export function suspendProgram(state: SessionState, run: RunState, callId: string): void {
  const program = findCall(state, callId);
  if (!program) return;
  const inner = run.calls.filter(({ parent }) => parent?.id === callId);
  for (const call of inner) {
    const wait = state.waits.values().find((each) => each.callId === call.id);
    // That wait ends with the run, so the call will ask again.
    if (wait && !wait.background && !wait.call) call.phase = wait.heldIn ?? (call.attempts > 0 ? 'ready' : 'proposed');
  }
  (state.programs ??= new Map()).set(callId, structuredClone([...inner, program]));
  run.calls = run.calls.filter((call) => !inner.includes(call));
  const pending = `Pending: this program is suspended while one of its calls waits. Do not run it again. You will be told the outcome. Its id is ${callId}.`;
  const content = [pending, ...reportWrites(program.program, true)].join('\n\n');
  settle(state, run, program, { outcome: 'pending', encoding: 'text', content });
}

/** Puts a follow-up's call into its run, with its program. If that has ended, the call goes on alone. */
export function takeUp(state: SessionState, run: RunState, followUp: NonNullable<AcceptedTask['followUp']>): CallState {
  const { parent, ...alone } = structuredClone(followUp.call);
  const calls = parent && state.programs?.get(parent.id);
  const inner = calls?.find(({ id }) => id === alone.id);
  if (parent && inner) state.programs?.delete(parent.id);
  const call = inner ?? alone;
  for (const each of calls && inner ? calls : [call]) run.calls.push(Object.assign(each, { ordinal: 1 }));
  run.callsMade++;
  if (followUp.child) run.children.set(call.id, followUp.child);
  return call;
}

/** A program cannot go on without a call that was withdrawn. */
export function endProgramOf(state: SessionState, { parent }: CallState): void {
  const program = parent && state.programs?.get(parent.id)?.at(-1);
  if (!program) return;
  state.programs?.delete(program.id);
  const ended = `Note: the pending program ${program.id} has been ended.`;
  state.notes.push([ended, ...reportWrites(program.program, true)].join('\n\n'));
}
