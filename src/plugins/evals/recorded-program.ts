// In a replay, a program's calls come from the journal as a model's do, and each passes today's checks.
import { isProgram, type Program, type ProgramTool } from '../../kernel/runtime/call/program.ts';
import type { CallState } from '../../kernel/runtime/events.ts';
import { CALLED_OFF } from '../../kernel/runtime/fold/programs.ts';
import type { Middleware, RunScope } from '../../kernel/runtime/scope.ts';
import type { Tape } from './tape.ts';

function recordedProgram(tape: Tape, scope: RunScope, call: CallState): Program {
  const { calls, events } = tape.recording;
  const { program, result } = calls.get(call.id)?.state ?? {};
  return {
    // One at a time, in the order in which they finished.
    isBusy() {
      if (scope.run.calls.some(({ parent }) => parent)) return false;
      const next = [...(program?.finished ?? []), ...Object.keys(program?.steps ?? {})].find(
        (key) => !call.program?.steps[key] && program?.steps[key]?.result?.content !== CALLED_OFF.content,
      );
      const event =
        next && events.find((it) => it.type === 'step.proposed' && it.parent === call.id && it.key === next);
      if (event && event.type === 'step.proposed') scope.append({ ...event });
      return false;
    },
    result: () => (result ? Promise.resolve(result) : Promise.reject(tape.stop())),
  };
}

export const withRecordedPrograms =
  (tape: Tape): NonNullable<Middleware['tools']> =>
  (scope, offered) =>
    offered.map((tool): ProgramTool | typeof tool =>
      isProgram(tool) ? { ...tool, programOf: (call) => recordedProgram(tape, scope, call) } : tool,
    );
