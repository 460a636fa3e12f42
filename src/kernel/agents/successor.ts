// The agent that goes on with a run after another.
import { runContext, type RunScope } from '../runtime/scope.ts';

/** After a deploy has renamed or removed the run's agent, hands the session to the one that was addressed. */
export function replaceMissingAgent(scope: RunScope, agents: ReadonlyMap<string, unknown>): void {
  const { run, session } = scope;
  const { name, parent, followUp } = run.task;
  if (agents.has(name) || parent) return;
  const { handOver, addressed } = session.state;
  // A new task for an agent that is unknown here has no other to go to.
  const hasBegun = run.prepared || followUp !== undefined;
  const candidates = [
    handOver?.to === name ? handOver.from : undefined,
    ...(hasBegun ? [addressed, ...(agents.size === 1 ? agents.keys() : [])] : []),
  ];
  const to = candidates.find((each) => each !== undefined && agents.has(each));
  if (to !== undefined) scope.append({ type: 'agent.handedOver', to, reason: `"${name}" is no longer an agent.` });
}

/** Gives the agent that has taken over its own guardrails and recall for the message that it is to answer. */
export async function briefNewAgent(scope: RunScope): Promise<void> {
  const { services, session, run } = scope;
  scope.context = runContext(services, session, run);
  const last = session.state.history.findLast((message) => message.role === 'user' && !message.note);
  if (!last) return;
  let { content } = last;
  for (const handler of services.middleware.handedOver) content = await handler(scope, content);
  if (content === last.content) return;
  const messages = session.state.history.map((message) => (message === last ? { ...last, content } : message));
  scope.append({ type: 'context.replaced', messages });
}
