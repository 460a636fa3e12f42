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
    case 'signal.received': {
      const { runId, name, id, content, sentAtMs } = event;
      const signals = (flow.signals ??= new Map());
      if (!signals.has(runId)) signals.set(runId, { unread: [], ids: new Set() });
      const { unread, ids } = flow.signals.get(runId)!;
      unread.push({ runId, name, content, sentAtMs });
      if (id !== undefined) ids.add(id);
      return;
    }
    case 'signal.taken': {
      const unread = flow.signals?.get(event.runId)?.unread ?? [];
      unread.splice(
        unread.findIndex(({ name }) => name === event.name),
        1,
      );
      return;
    }
    case 'run.ended':
      if (event.ending.status === 'completed' || event.ending.status === 'cancelled') flow.signals?.delete(event.runId);
      if (run?.status === 'completed' || run?.status === 'cancelled') flow.steps.clear();
      return;
  }
}
