// Runs a list of guardrails over one subject, and journals each verdict.
import { messageOf } from '../../base/errors.ts';
import { isRecord, toStorable, toText } from '../../base/json.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { Halt, type RunScope, showTo } from '../../kernel/runtime/scope.ts';
import type { Route } from '../../models/route.ts';
import { findFault, mend } from '../../tools/rules/declared.ts';
import { type Action, ACTIONS, type Stage } from '../../tools/rules/guardrail.ts';
import type { GuardrailRule } from '../../tools/rules/types.ts';
import { guardrailEvents, type GuardrailEvent } from './events.ts';
import { askJudge } from './judge.ts';
import type { Guarded } from './needs.ts';

export type NamedRule = GuardrailRule & { name: string };

/** For a call, `value` is its input and `args` is what the schema made of that. */
export type Subject = { stage: Stage; value: unknown; args?: unknown; tool?: string; callId?: string };

export type Objection = { guardrail: string; reason: string; message?: string };

type Outcome = { verdict: 'pass' } | { verdict: Action; reason?: string; value?: unknown };

const PASS: Outcome = { verdict: 'pass' };
const LONGEST_REASON = 500;
const NAMES: Record<Stage, string> = { input: 'the input', call: 'the arguments', output: 'the answer' };

export function recordVerdict(
  scope: RunScope,
  judged: Omit<Extract<GuardrailEvent, { type: 'guardrail.judged' }>, 'type'>,
): void {
  const reason = showTo(scope.services, scope.session, judged.reason)?.slice(0, LONGEST_REASON).toWellFormed();
  guardrailEvents.append(scope, { type: 'guardrail.judged', ...judged, reason });
  if (judged.verdict !== 'warn') return;
  const message = `The guardrail "${judged.guardrail}" warns: ${reason}`;
  scope.services.log({ level: 'warn', code: 'guardrail_warning', message, runId: scope.context.id });
}

function judgeRoutes({ routes, cheapRoutes, agents }: Guarded, scope: RunScope, model?: string): readonly Route[] {
  const named = model === undefined ? undefined : routes.get(model);
  if (model !== undefined && !named) throw new Error(`there is no model "${model}"`);
  const own = scope.context.agent === undefined ? undefined : agents.get(scope.context.agent)?.routes;
  return named ? [named] : (cheapRoutes ?? own ?? [...routes.values()].slice(0, 1));
}

async function askFunction(scope: RunScope, rule: NamedRule, { stage, value, args, tool }: Subject): Promise<Outcome> {
  const given = { stage, text: toText(value), tool, args: structuredClone(args ?? value), run: scope.context };
  const reply: unknown = await unlessAborted(rule.check?.(given), scope.stopping);
  if (reply === undefined || reply === true) return PASS;
  if (reply === false) return { verdict: rule.action ?? 'block', reason: `"${rule.name}" does not allow this` };
  const verdict = isRecord(reply) && ACTIONS.find((action) => reply[action] !== undefined);
  if (!verdict) throw new Error('it returned none of true, false, { block }, { warn }, { ask } and { rewrite }');
  return verdict === 'rewrite'
    ? { verdict, value: toStorable(reply.rewrite) }
    : { verdict, reason: messageOf(reply[verdict]) };
}

async function apply(deployment: Guarded, scope: RunScope, rule: NamedRule, subject: Subject): Promise<Outcome> {
  const { action = 'block', judge } = rule;
  const { stage, value, tool } = subject;
  try {
    if (rule.check) return await askFunction(scope, rule, subject);
    const reason = judge
      ? await askJudge(
          scope,
          judgeRoutes(deployment, scope, rule.model),
          judge,
          stage,
          tool ? { tool, args: value } : value,
        )
      : findFault(rule, value, NAMES[stage]);
    if (reason === undefined) return PASS;
    if (action !== 'rewrite') return { verdict: action, reason };
    const mended = mend(rule, value);
    const isMended = mended !== undefined && findFault(rule, mended, '') === undefined;
    return isMended ? { verdict: action, reason, value: mended } : { verdict: 'block', reason };
  } catch (error) {
    scope.stopping.throwIfAborted();
    if (error instanceof Halt) throw error;
    const message = `The guardrail "${rule.name}" failed: ${messageOf(error)}`;
    scope.services.log({ level: 'error', code: 'guardrail_failed', message, runId: scope.context.id, error });
    // What could not be checked has not passed. The error stays in the log, since it may hold what is guarded.
    return { verdict: action === 'rewrite' ? 'block' : action, reason: `"${rule.name}" could not be checked` };
  }
}

export type Screened = { subject: Subject; blocked?: Objection; asked: Objection[] };

/** Each rule sees what those before it left. `rewritten` gives the new subject, or says what is wrong with it. */
export async function screen(
  deployment: Guarded,
  scope: RunScope,
  rules: readonly NamedRule[],
  given: Subject,
  rewritten: (value: unknown) => Promise<Subject | string> | Subject = (value) => ({ ...given, value }),
): Promise<Screened> {
  const { stage, callId, tool } = given;
  const asked: Objection[] = [];
  let subject = given;
  for (const rule of rules) {
    let outcome = await apply(deployment, scope, rule, subject);
    if (outcome.verdict === 'rewrite') {
      const changed = await rewritten(outcome.value);
      if (typeof changed === 'string') outcome = { verdict: 'block', reason: changed };
      else subject = changed;
    }
    const { verdict } = outcome;
    const reason = 'reason' in outcome ? outcome.reason : undefined;
    recordVerdict(scope, { stage, guardrail: rule.name, verdict, reason, callId, tool });
    const objection = { guardrail: rule.name, reason: reason ?? '', message: rule.message };
    if (verdict === 'block') return { subject, blocked: objection, asked };
    if (verdict === 'ask') asked.push(objection);
  }
  return { subject, asked };
}

const asSentence = (text: string): string => (/[.!?。！？]$/.test(text) ? text : `${text}.`);

export const explain = (objections: readonly Objection[]): string =>
  objections.map(({ message, reason }) => asSentence(message ?? reason)).join(' ');
