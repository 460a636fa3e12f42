// Moving on within a run: to another stage, or to another agent.
import { ToolError } from '../../base/errors.ts';
import type { CallContext, Tool } from '../../tools/tool.ts';
import type { RunScope } from '../runtime/scope.ts';
import type { Agent, Colleague } from './agent.ts';
import { ownTool, textSpec } from './own-tool.ts';

function reachableFrom({ stages }: Agent, start: string): string[] {
  const found = new Set(stages?.get(start)?.next);
  for (const stage of found) for (const next of stages?.get(stage)?.next ?? []) found.add(next);
  return [...found];
}

function enter(
  scope: RunScope,
  agent: Agent,
  stage: string,
  how: { reason: string; callId?: string; goesOn?: true },
): void {
  scope.append({
    type: 'stage.entered',
    stage,
    focus: agent.stages?.get(stage)?.focus,
    reachable: reachableFrom(agent, stage),
    ...how,
  });
}

/** A task spans a conversation's turns, so a run goes on where the last one stood, unless that stage was a last one. */
export function enterFirstStage(scope: RunScope, agent: Agent): void {
  const [first] = agent.stages?.keys() ?? [];
  if (first === undefined || agent.stages?.has(scope.run.stage ?? '')) return;
  const { stages } = scope.session.state;
  const last = stages?.agent === agent.name ? stages.moves.at(-1)?.to : undefined;
  const goesOn =
    last !== undefined && (agent.stages?.get(last)?.next.length || scope.run.task.followUp) && agent.stages?.has(last);
  if (goesOn) enter(scope, agent, last, { reason: 'The task goes on.', goesOn: true });
  else enter(scope, agent, first, { reason: 'A new task starts.' });
}

/** Whether this very call has made its move before a crash. A second move in one answer would skip a stage's work. */
function hasMoved({ run }: RunScope, { callId }: CallContext): boolean {
  if (run.lastMove?.callId === callId) return true;
  if (run.lastMove?.step === run.steps) throw new ToolError('You have moved on in this answer already.');
  return false;
}

export function stageTool(scope: RunScope, agent: Agent, current: string): Tool | undefined {
  const next = agent.stages?.get(current)?.next ?? [];
  if (next.length === 0) return undefined;
  const description = `You are in the stage "${current}". When its work is done, move on. Each stage has its own instructions and tools.`;
  const spec = textSpec('move_to_stage', description, {
    stage: { enum: next },
    reason: { description: 'Why, in one sentence.' },
  });
  return ownTool<'stage' | 'reason'>(spec, ({ stage, reason }, call) => {
    if (!hasMoved(scope, call)) {
      if (!next.includes(stage))
        throw new ToolError(`There is no move from "${current}" to "${stage}". Choose from: ${next.join(', ')}.`);
      enter(scope, agent, stage, { reason, callId: call.callId });
    }
    return `You are now in the stage "${stage}".`;
  });
}

export function handOverTool(scope: RunScope, { name, description = '' }: Colleague): Tool {
  const spec = textSpec(
    `hand_over_to_${name}`,
    `Hands this conversation over to the agent "${name}" for good. ${description}`.trim(),
    {
      reason: { description: 'Why, and what they need to know.' },
    },
  );
  return ownTool<'reason'>(spec, ({ reason }, call) => {
    if (!hasMoved(scope, call)) scope.append({ type: 'agent.handedOver', to: name, reason, callId: call.callId });
    return `The conversation is now with "${name}". That is you from here on.`;
  });
}
