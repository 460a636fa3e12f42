// Guardrails on a call: its rules and its topic.
import { messageOf } from '../../base/errors.ts';
import { checkCall } from '../../kernel/runtime/call/admit.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Embedder } from '../../models/embedder.ts';
import { maskingEvents } from '../masking/events.ts';
import type { OffTopic } from './config.ts';
import { guardrailEvents } from './events.ts';
import type { Guarded } from './needs.ts';
import { explain, type NamedRule, type Objection, recordVerdict, screen, type Subject } from './screen.ts';
import { describeTool, TopicMeter } from './topic.ts';

/** The highest with at most 5% false alarms for all-MiniLM-L6-v2, as bench/off-topic.mjs finds. */
export const DEFAULT_THRESHOLD = 0.14;

const meters = new WeakMap<Embedder, TopicMeter>();

async function checkTopic(
  { embedder, masker }: Guarded,
  scope: RunScope,
  call: CallState,
  { tool }: Admitted,
  { threshold = DEFAULT_THRESHOLD }: OffTopic,
): Promise<Objection | undefined> {
  const guards = guardrailEvents.of(scope.session.state);
  if (!embedder || guards.requests.length === 0) return undefined;
  const meter = meters.get(embedder) ?? new TopicMeter(embedder);
  meters.set(embedder, meter);
  let [score, reason]: [number?, string?] = [];
  try {
    // An embedder is a model too.
    const requests = masker?.forPeople(guards.requests, maskingEvents.of(scope.session.state)) ?? guards.requests;
    score = await meter.similarity(describeTool(tool.spec), requests, scope.stopping);
    if (!(score >= threshold)) reason = `${tool.name} seems unrelated to what the user has asked for`;
  } catch (error) {
    scope.stopping.throwIfAborted();
    const message = `The topic of a call of ${tool.name} could not be checked, so a person is asked: ${messageOf(error)}`;
    scope.services.log({ level: 'error', code: 'guardrail_failed', message, runId: scope.context.id, error });
    reason = 'the embedder failed, so its topic could not be checked';
  }
  const about = { stage: 'call', guardrail: 'off-topic', callId: call.id, tool: tool.name } as const;
  recordVerdict(scope, { ...about, verdict: reason ? 'ask' : 'pass', reason, score });
  return reason === undefined ? undefined : { guardrail: 'off-topic', reason };
}

/** What a person has approved is neither judged nor rewritten again. A firm limit holds all the same. */
function rulesFor(call: CallState, rules: readonly NamedRule[]): readonly NamedRule[] {
  if (call.approved === 'edited') return rules.filter(({ action }) => action !== 'ask');
  return call.approved
    ? rules.filter(({ check, judge, action = 'block' }) => !check && !judge && action === 'block')
    : rules;
}

export async function guardCall(
  deployment: Guarded,
  scope: RunScope,
  call: CallState,
  given: Admitted,
  { rules, offTopic }: { rules: readonly NamedRule[]; offTopic?: OffTopic },
): Promise<Admitted | CallResult> {
  const { tool } = given;
  let admitted = given;
  const subject = (): Subject => ({
    stage: 'call',
    value: admitted.input,
    args: admitted.args,
    tool: tool.name,
    callId: call.id,
  });
  const { blocked, asked } = await screen(deployment, scope, rulesFor(call, rules), subject(), async (value) => {
    const checked = await checkCall(scope, tool, value);
    if ('outcome' in checked) return "a guardrail rewrote the arguments so that they no longer fit the tool's schema";
    admitted = { ...admitted, ...checked };
    return subject();
  });
  if (blocked) return { outcome: 'refused', content: `Not run: ${explain([blocked])}` };
  if (call.approved) return admitted;

  const offItsTopic = offTopic && (await checkTopic(deployment, scope, call, admitted, offTopic));
  const objections = offItsTopic ? [...asked, offItsTopic] : asked;
  if (objections.length === 0) return admitted;
  const kind = tool.approval ? 'approval' : 'review';
  const message = `${tool.name} needs ${kind === 'review' ? 'a review' : kind} before it runs: ${explain(objections)}`;
  return { ...admitted, ask: { kind, message } };
}
