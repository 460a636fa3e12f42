// A run's live events, made again from its journal. This works on any node, and gives each answer whole.
import type { Harness } from '../../api/harness.ts';
import type { RunEvent } from '../../runtime/records.ts';
import type { LiveEvent, Run } from '../../runtime/run.ts';
import { isFailure } from '../../runtime/state.ts';

export function* liveFormsOf(run: Pick<Run, 'id' | 'session'>, events: readonly RunEvent[]): Generator<LiveEvent> {
  const toolNames = new Map<string, string>();
  let step = 0;
  for (const event of events) {
    if (event.type === 'run.started') yield { type: 'run.started', runId: run.id, session: run.session };
    if ((event.type === 'model.answered' || event.type === 'model.interrupted') && event.text)
      yield { type: 'text.delta', text: event.text };
    if (event.type === 'model.answered') {
      for (const call of event.calls ?? []) toolNames.set(call.id, call.name);
      yield { type: 'step.finished', step: ++step, usage: event.usage };
    }
    if (event.type === 'step.proposed') toolNames.set(event.callId, event.tool ?? event.key);
    if (event.type === 'tool.started') {
      toolNames.set(event.callId, event.tool);
      yield { type: 'tool.started', callId: event.callId, tool: event.tool, args: event.input };
    }
    if (event.type === 'tool.finished') {
      const { callId, result } = event;
      const tool = toolNames.get(callId) ?? '';
      yield { type: 'tool.finished', callId, tool, result: result.content, isError: isFailure(result) };
    }
  }
}

export const storedEvents = async (harness: Harness, run: Run): Promise<LiveEvent[]> => [
  ...liveFormsOf(run, await harness.runs.events(run.id)),
];

/** What a stream ends with. */
export function* closingEvents(run: Run, sawText: boolean): Generator<LiveEvent> {
  if (!sawText && run.text) yield { type: 'text.delta', text: run.text };
  for (const wait of run.waits) yield { type: 'wait.opened', wait };
  yield { type: 'run.finished', run };
}
