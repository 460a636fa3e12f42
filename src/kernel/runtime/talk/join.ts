// Lets a message into a run, through the same checks as the one that started it.
import { toStorable } from '../../../base/json.ts';
import type { AcceptedTask } from '../events.ts';
import { reviewedTask } from '../follow-ups.ts';
import { AwaitsReview, Halt, type RunScope, unlessRefused } from '../scope.ts';
import { runAfterHold } from './hold.ts';
import { nextToJoin } from './steering.ts';

/** `onTaskStart`, and then the middleware. A task that Longrein made has no words of the user's for that. */
export async function screenInput(scope: RunScope, task: AcceptedTask): Promise<unknown> {
  const { hooks, middleware } = scope.services;
  let { input } = task;
  if (hooks.has('onTaskStart')) {
    const guarded = await hooks.guard('onTaskStart', { input: structuredClone(input) }, scope.context, scope.stopping);
    input = toStorable(unlessRefused(guarded).input);
  }
  for (const handler of task.followUp || task.afterHold ? [] : middleware.input)
    input = await handler(scope, input, task);
  return input;
}

async function screen(scope: RunScope, task: AcceptedTask): Promise<{ input?: unknown } | { error: unknown }> {
  const outcome = await screenInput(scope, task).then(
    (input) => (input === task.input ? {} : { input }),
    (error: unknown) => ({ error }),
  );
  scope.stopping.throwIfAborted();
  return outcome;
}

const isRefusal = (error: unknown): error is Halt =>
  error instanceof Halt && ['refused', 'guardrail_blocked'].includes(error.ending.error?.code ?? '');

/** A message that needs a review gets a run of its own for that, unless staff have answered it. */
function withhold(scope: RunScope, task: AcceptedTask, error: unknown): void {
  const isAnswered = scope.session.state.talk.unread.some((line) => 'by' in line);
  if (!(error instanceof AwaitsReview) || isAnswered)
    return scope.append({ type: 'held.read', withheld: isRefusal(error) ? 'was refused' : 'could not be checked' });
  scope.append({ type: 'held.read', withheld: 'a person has yet to review' });
  const runId = runAfterHold(`review/${task.runId}`);
  scope.append({ type: 'task.accepted', task: reviewedTask(task, runId, scope.services.clock.nowMs()) });
}

/** Puts what was said during a hold into the history, in its order. */
export async function readHeld(scope: RunScope): Promise<void> {
  const { talk } = scope.session.state;
  for (let line = talk.unread[0]; line && !talk.hold; line = talk.unread[0]) {
    if (!('task' in line)) {
      scope.append({ type: 'held.read' });
      continue;
    }
    const screened = await screen(scope, line.task);
    if (!('error' in screened)) scope.append({ type: 'message.joined', task: line.task, ...screened });
    else withhold(scope, line.task, screened.error);
  }
}

/** A message stays in the queue until it has passed, so one that cannot join is never lost. */
export async function readNews(scope: RunScope): Promise<void> {
  await readHeld(scope);
  const { run, session } = scope;
  const task = nextToJoin(session.state, run);
  if (!task) return;
  const { runId } = task;
  const screened = await screen(scope, task);
  if (!session.state.queue.includes(task)) return;
  if (!('error' in screened)) {
    scope.append({ type: 'message.joined', task, ...screened });
    scope.append({ type: 'run.ended', runId, ending: { status: 'completed', joinedRunId: run.task.runId } });
  } else if (isRefusal(screened.error)) scope.append({ type: 'run.ended', runId, ending: screened.error.ending });
  else scope.append({ type: 'message.deferred', runId });
}
