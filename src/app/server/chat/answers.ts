// A chat client's answers to waits. They are decisions like any other, and need the same permission.
import { LongreinError } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import type { Decision, LiveEvent, Run, Wait } from '../../../kernel/runtime/run.ts';
import { callOf, isAskedInChat, type Shown } from '../../../kernel/runtime/ui-chunks.ts';
import type { SignedIn } from '../host.ts';
import type { Server } from '../server.ts';
import type { Events } from '../streams/positions.ts';
import { storedEvents } from '../streams/stored.ts';

type Answer = { wait: Wait; decision: Decision };

export const yesOrNo = (approved: boolean, note?: string): Decision =>
  approved ? { action: 'approve', note } : { action: 'deny', note };

/** A call that a decision settles, or that a delegated run makes, has no events of its own. */
async function* withOutcomes(runId: string, answers: readonly Answer[], events: Events): Events {
  for (const { wait, decision } of answers) {
    const callId = callOf(wait, runId);
    const isSettled = decision.action === 'deny' || decision.action === 'resolve';
    if (wait.tool === undefined || !(isSettled || callId === wait.id)) continue;
    const isError = decision.action === 'deny';
    const result = decision.action === 'resolve' ? toText(decision.result) : isError ? 'Denied.' : 'Approved.';
    yield { type: 'tool.finished', callId, tool: wait.tool, result, isError };
  }
  yield* events;
}

/** Answers to anything but the open waits of the session's own run are passed over: a history repeats old ones. */
export async function applyAnswers(
  server: Server,
  caller: SignedIn & { request: Request },
  session: string,
  decisions: ReadonlyMap<string, Decision>,
): Promise<{ runId: string; shown: Shown; events: Events }> {
  const { harness, user } = caller;
  const [run] = await harness.runs.list({ session, user, status: 'waiting', limit: 1 });
  const answers = (run?.waits ?? []).flatMap((wait) => {
    const decision = decisions.get(wait.id);
    return decision && !wait.background ? [{ wait, decision }] : [];
  });
  if (!run || answers.length === 0) {
    const problem = 'Nothing that was answered is open in this chat.';
    const error = new LongreinError('wait_closed', problem, 'Load the chat again.');
    return server.refuse(user, 'wait.decide', [...decisions.keys()].join(' '), error);
  }

  const earlier = await storedEvents(harness, run);
  async function decideAll(onEvent: (event: LiveEvent) => void): Promise<Run> {
    // A delegated run's events would be taken for its parent's, so then the parent's come from the journal.
    const isOwn = answers.every(({ wait }) => wait.runId === run!.id);
    let latest = run!;
    for (const { wait, decision } of answers)
      latest = await harness.decide(wait.id, decision, isOwn ? { onEvent } : {});
    if (!isOwn) for (const event of (await storedEvents(harness, latest)).slice(earlier.length)) onEvent(event);
    return latest;
  }
  const events = await server.feeds.proceed(caller, run, earlier, decideAll);
  const shown = {
    calls: [
      ...earlier.flatMap((event) => ('callId' in event ? [event.callId] : [])),
      ...run.waits.filter(isAskedInChat).map((wait) => callOf(wait, run.id)),
    ],
    answered: new Map(answers.map(({ wait, decision }) => [callOf(wait, run.id), decision.action !== 'deny'])),
  };
  return { runId: run.id, shown, events: withOutcomes(run.id, answers, events) };
}
