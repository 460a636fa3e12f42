// A run's live events, made again from its journal. This works on any node, and gives each answer whole.
import { lastEventsOf, type LiveEvent, type Run } from '../../../kernel/runtime/run.ts';
import { isFailure } from '../../../kernel/runtime/state.ts';
import type { RunEvent, Harness } from '../../api.ts';

/** Gives a function that is to be called with each of the run's events in turn. */
export function liveFormsFor(run: Pick<Run, 'id' | 'session'>): (event: RunEvent) => LiveEvent[] {
  const toolNames = new Map<string, string>();
  let step = 0;
  const said = (text: string): LiveEvent[] => (text ? [{ type: 'text.delta', text }] : []);
  return (event) => {
    switch (event.type) {
      case 'run.started':
        return [{ type: 'run.started', runId: run.id, session: run.session }];
      case 'model.interrupted':
        return said(event.text);
      case 'model.answered':
        for (const call of event.calls ?? []) toolNames.set(call.id, call.name);
        return [...said(event.text), { type: 'step.finished', step: ++step, usage: event.usage }];
      case 'step.proposed':
        toolNames.set(event.callId, event.tool ?? event.key);
        return [];
      case 'tool.started':
        toolNames.set(event.callId, event.tool);
        return [{ type: 'tool.started', callId: event.callId, tool: event.tool, args: event.input }];
      case 'tool.finished': {
        const { callId, result } = event;
        const tool = toolNames.get(callId) ?? '';
        return [{ type: 'tool.finished', callId, tool, result: result.content, isError: isFailure(result) }];
      }
      default:
        return [];
    }
  };
}

export const storedEvents = async (harness: Harness, run: Run): Promise<LiveEvent[]> =>
  (await harness.runs.events(run.id)).flatMap(liveFormsFor(run));

/** What a stream ends with. */
export function* closingEvents(run: Run, sawText: boolean): Generator<LiveEvent> {
  if (!sawText && run.text) yield { type: 'text.delta', text: run.text };
  yield* lastEventsOf(run);
}
