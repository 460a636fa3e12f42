// A message for a run that is set aside is kept, and the run is recalled to read it.
import type { InboxMessage, NewEvent } from './events.ts';
import { stemsFrom } from './follow-ups.ts';
import type { Aside } from './state.ts';
import { identityOf } from './views.ts';

function keptFor({ run: { task }, waits }: Aside, message: InboxMessage): InboxMessage | undefined {
  switch (message.type) {
    case 'task':
      return message.interrupts ? { type: 'cancel', runId: task.runId, by: identityOf(message.task.user) } : undefined;
    case 'staff':
      return undefined;
    case 'outcome-settled':
      return message;
    case 'decision':
      return waits.has(message.waitId) ? message : undefined;
    case 'signal':
      return message.signal.runId === task.runId ? message : undefined;
    case 'cancel':
      return stemsFrom(task, message.runId) ? message : undefined;
    default:
      return [task.runId, ...(task.earlierRuns ?? [])].includes(message.runId) ? message : undefined;
  }
}

/** `eventsNow` gives what the message means for the rest of the session, which only some kinds concern as well. */
export function withRecall(aside: Aside, message: InboxMessage, eventsNow: () => NewEvent[]): NewEvent[] {
  const kept = keptFor(aside, message);
  if (!kept) return eventsNow();
  const isShared = message.type === 'task' || message.type === 'cancel' || message.type === 'outcome-settled';
  return [...(isShared ? eventsNow() : []), { type: 'run.recalled', runId: aside.run.task.runId, message: kept }];
}
