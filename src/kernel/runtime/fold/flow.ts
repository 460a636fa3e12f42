import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

/** Sees every event, after the kernel's own fold has. */
export function foldFlow({ flow, run }: SessionState, event: JournalEvent): void {
  switch (event.type) {
    case 'task.delayed':
      flow.delayed.push(event.task);
      return;
    case 'task.accepted':
      if (flow.delayed.length > 0) flow.delayed = flow.delayed.filter((task) => task.runId !== event.task.runId);
      return;
    case 'run.started':
      flow.steps.clear();
      flow.undoable = flow.unwinding = flow.calledOff = undefined;
      return;
    case 'step.proposed':
      if (event.parent) return;
      // Compensations are not asked for by the code.
      if (!flow.unwinding) flow.steps.set(event.key, event.what ?? '');
      if (event.undoable) (flow.undoable ??= []).push(event.key);
      return;
    case 'workflow.unwinding':
      flow.unwinding ??= event.error;
      if (!event.cancelled || !run) return;
      flow.calledOff ??= new Set(run.calls.map(({ name }) => name).filter((key) => flow.steps.has(key)));
      run.halt = undefined;
      return;
    case 'run.ended':
      if (run?.status === 'completed' || run?.status === 'cancelled') flow.steps.clear();
      return;
  }
}
