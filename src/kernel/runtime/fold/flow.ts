import type { Problem } from '../../../base/errors.ts';
import type { AcceptedTask, JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type FlowEvent =
  /** The task joins the queue at its `startAtMs`. */
  | { type: 'task.delayed'; task: AcceptedTask }
  /** The workflow has thrown or been cancelled, and its finished steps are being undone. There is no way back. */
  | { type: 'workflow.unwinding'; error: Problem; cancelled?: true };

export type FlowState = {
  delayed: AcceptedTask[];
  /** By key, what each step of the latest workflow run is. Its code must ask for the same ones again. */
  steps: Map<string, string>;
  /** The keys of those that have a compensation. */
  undoable?: string[];
  unwinding?: Problem;
  /** Once the run is cancelled, the keys of the steps that were open then. */
  calledOff?: Set<string>;
};

export const initialFlowState = (): FlowState => ({ delayed: [], steps: new Map() });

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
