// What a step's request held, folded again from the journal.
import { LongreinError } from '../../errors.ts';
import type { Host } from '../../features/feature.ts';
import type { Message } from '../../messages/message.ts';
import type { JournalEvent } from '../../runtime/events.ts';
import { fold } from '../../runtime/fold/fold.ts';
import { initialState } from '../../runtime/state.ts';

export type StepRequest = { instructions: string; tools: string[]; messages: Message[] };

const ENDS_A_REQUEST = new Set(['model.answered', 'model.failed', 'model.interrupted']);

/** `number` counts the run's requests from 1, failed ones too. The caller has checked that the run may be read. */
export async function stepRequest({ runtime, journal, deployment }: Host, runId: string, number: number) {
  const run = await runtime.records.findRun(runId);
  const row = run && (await journal.store.readSession(run.session));
  const state = initialState();
  let left = number;
  if (row)
    await journal.read<JournalEvent>(row, 0, (events) => {
      for (const event of events) {
        if (ENDS_A_REQUEST.has(event.type) && state.run?.task.runId === runId) left--;
        if (left <= 0) return false;
        fold(state, event);
      }
      return true;
    });
  if (left > 0) throw new LongreinError('request_not_found', `The run has no request ${number}.`, 'They count from 1.');
  const request: StepRequest = {
    instructions: state.plan?.instructions ?? '',
    tools: state.plan?.tools ?? [],
    // Files are large, and reasoning state is opaque.
    messages: state.history.map((message) => ({ ...message, files: undefined, reasoning: undefined })),
  };
  return deployment.masker?.forPeople(request, state.guards) ?? request;
}
