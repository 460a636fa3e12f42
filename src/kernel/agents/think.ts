// An agent's `model` command: one request, through the hooks and the gateway, into the journal.
import { LongreinError } from '../../base/errors.ts';
import { giveWay } from '../../base/give-way.ts';
import { toStorable } from '../../base/json.ts';
import { isSameHistory, type Message, requirePaired } from '../../base/messages/message.ts';
import { findExcess, MOST_CALLS_IN_ANSWER } from '../../base/size.ts';
import type { Route } from '../../models/gateway.ts';
import { ModelError, type ModelRequest, type ModelAnswer } from '../../models/model.ts';
import type { CompiledSchema, Validation } from '../../tools/schema.ts';
import { ask } from '../runtime/ask.ts';
import type { Answer, Question } from '../runtime/middleware.ts';
import { OutdatedRequest, type Producer, restoreValues, type RunScope, unlessRefused } from '../runtime/scope.ts';
import { callIdOf } from '../runtime/state.ts';
import { isOvertaken, isSilent } from '../runtime/talk/steering.ts';
import { EarlyReads } from './early-reads.ts';
import { findLapse, findUnmetChoice, type UnmetChoice } from './lapses.ts';
import { readOutput } from './output.ts';
import { describeChange } from './request-change.ts';
import { corrected, estimateFront, estimateHistory, type Front, isCorrection } from './request-size.ts';

const MOST_OVERFLOWS = 3;

/** Keeps the answer of a model that has run wild out of the history, where it would sink every later request. */
function checkSize({ text, calls }: ModelAnswer): void {
  const hasTooManyCalls = calls.length > MOST_CALLS_IN_ANSWER;
  const excess = hasTooManyCalls ? `over ${MOST_CALLS_IN_ANSWER} calls long` : findExcess([text, calls]);
  const hint = "Set the agent's `settings.maxOutputTokens`, and resume the run.";
  if (excess) throw new LongreinError('answer_too_large', `The model's answer is ${excess}.`, hint);
}

/** `output` is there for a final answer that is to fit a schema. */
type ReadAnswer = Answer & { output?: Validation; unmetChoice?: UnmetChoice };

const lastRewritten = new WeakMap<RunScope, readonly Message[]>();

async function guardRequest(scope: RunScope, request: ModelRequest): Promise<ModelRequest> {
  const { instructions, messages, tools, settings } = request;
  const subject = {
    instructions,
    messages: [...messages],
    tools: tools.map((tool) => tool.name),
    settings: structuredClone(settings),
  };
  const changed = unlessRefused(
    await scope.services.hooks.guard('beforeModelInvoke', subject, scope.context, scope.stopping),
  );
  // Adapters know the history by its array, and then serialise only its new messages.
  const sent = isSameHistory(changed.messages, messages) ? messages : [...changed.messages];
  if (sent !== messages) requirePaired(sent, 'beforeModelInvoke');
  // A hook can narrow the tools on offer, never widen them.
  const offered = tools.filter((tool) => changed.tools.includes(tool.name));
  const change = describeChange(
    { instructions, messages, tools: tools.map((tool) => tool.name), settings },
    { ...changed, tools: offered.map((tool) => tool.name) },
    lastRewritten.get(scope),
  );
  if (change) scope.append({ type: 'request.changed', ...change });
  if (change?.parts?.messages) lastRewritten.set(scope, sent);
  return { ...request, instructions: changed.instructions, messages: sent, settings: changed.settings, tools: offered };
}

async function guardAnswer(scope: RunScope, answer: Answer): Promise<Answer> {
  const subject = { text: answer.text, calls: answer.calls, usage: { ...answer.usage } };
  const { text, calls } = unlessRefused(
    await scope.services.hooks.guard('afterModelOutput', subject, scope.context, scope.stopping),
  );
  return { ...answer, text, calls: [...calls] };
}

async function guardRendering(scope: RunScope, answer: ReadAnswer): Promise<ReadAnswer> {
  const final = answer.calls.length === 0 && !answer.paused;
  if (!final && !answer.text) return answer;
  const valid = answer.output && !answer.output.issues ? answer.output : undefined;
  const subject = { text: answer.text, final, ...(valid && { output: valid.value }) };
  const { text, output } = unlessRefused(
    await scope.services.hooks.guard('beforeResponseRender', subject, scope.context, scope.stopping),
  );
  return { ...answer, text, output: valid ? { value: toStorable(output) } : answer.output };
}

function confirmationOf({ preflight, session: { state } }: RunScope): Question['confirm'] {
  if (!preflight) return undefined;
  const { history } = state;
  return async () => {
    await preflight;
    if (state.history !== history) throw new OutdatedRequest();
  };
}

/** One answer. What a hook may change or refuse is held back from the stream until the hook has seen it. Gives nothing if a person has stepped in meanwhile, or if the user has written again before seeing any of a final answer. */
async function answerStep(
  scope: RunScope,
  routes: readonly Route[],
  request: ModelRequest,
  schema: CompiledSchema | undefined,
  reads: EarlyReads,
): Promise<ReadAnswer | undefined> {
  const { hooks, watchers } = scope.services;
  const { state } = scope.session;
  const isGuarded = hooks.has('afterModelOutput') || hooks.has('beforeResponseRender');
  let shownText = '';
  let hasShown = false;
  let isMuted = false;
  const wasSeen = (): boolean => shownText !== '' && watchers.isStreamed(scope.run.task.runId);
  const comesTooLate = (): boolean => isOvertaken(state, scope.run) && (isSilent(state, scope.run) || !wasSeen());
  const onDelta: Question['onDelta'] = (delta) => {
    if (!isMuted && comesTooLate()) {
      if (hasShown) scope.emit({ type: 'text.reset' });
      [isMuted, hasShown, shownText] = [true, false, ''];
    }
    if (isGuarded || isMuted || scope.stopping.aborted || (delta.type === 'text.reset' && !hasShown)) return;
    hasShown = delta.type !== 'text.reset';
    if (delta.type !== 'reasoning.delta') shownText = delta.type === 'text.delta' ? shownText + delta.text : '';
    scope.emit(delta);
  };

  let answer: ReadAnswer | undefined;
  try {
    const { toolChoice } = request.settings;
    const mayBeDropped = isGuarded || toolChoice === 'none' || typeof toolChoice === 'object';
    const early = mayBeDropped ? undefined : reads;
    answer = await ask(scope, { purpose: 'step', routes, request, onDelta, early, confirm: confirmationOf(scope) });
    checkSize(answer);
    const unmetChoice = findUnmetChoice(answer, request);
    if (unmetChoice) {
      if (hasShown) scope.emit({ type: 'text.reset' });
      // Only its cost is kept: its calls must not run, and its text lacks what a call would have told.
      return { model: answer.model, text: '', calls: [], usage: answer.usage, unmetChoice };
    }
    const hadText = answer.text.trim() !== '';
    if (isGuarded) answer = await guardAnswer(scope, answer);
    if (schema && answer.calls.length === 0 && !answer.cutOff && !answer.paused)
      answer = {
        ...answer,
        output: await readOutput(answer.text, schema, (value, refuse) => restoreValues(scope, value, refuse)),
      };
    if (isGuarded) answer = await guardRendering(scope, answer);
    if (comesTooLate() && (isSilent(state, scope.run) || answer.calls.length === 0)) {
      if (hasShown) scope.emit({ type: 'text.reset' });
      scope.append({ type: 'model.interrupted', text: '', usage: answer.usage });
      return undefined;
    }
    if (hadText && !answer.text.trim()) answer = { ...answer, blanked: true };
    if (answer.text && !shownText) scope.emit({ type: 'text.delta', text: answer.text });
    return answer;
  } catch (error) {
    // A run that is handed back asks again, so only a halted one keeps its partial text.
    const text = scope.run.halt ? shownText.toWellFormed() : '';
    if (!text && hasShown) scope.emit({ type: 'text.reset' });
    if (text || answer) scope.append({ type: 'model.interrupted', text, usage: answer?.usage, model: answer?.model });
    throw error;
  }
}

function record(
  scope: RunScope,
  { model, text, calls, reasoning, cutOff, blanked, usage, providerCalls, sources, paused }: Answer,
  firstCall: number | undefined,
): void {
  const first = firstCall ?? scope.session.state.callsNumbered + 1;
  const toolCalls = calls.map((call, index) => ({
    id: callIdOf(first + index),
    name: call.name.toWellFormed(),
    arguments: call.arguments.toWellFormed(),
  }));
  scope.append({
    type: 'model.answered',
    model,
    text: text.toWellFormed(),
    calls: toolCalls.length > 0 ? toolCalls : undefined,
    firstCall,
    providerCalls,
    sources,
    paused,
    reasoning,
    cutOff: cutOff || undefined,
    blanked,
    usage,
  });
}

/** In the same commit as the answer, so that no run completes on an answer that was never checked. */
function recordOutput(scope: RunScope, output: Validation): void {
  if (!output.issues) return scope.append({ type: 'output.accepted', output: output.value });
  scope.append({ type: 'output.rejected', issues: output.issues });
  const error = scope.run.conclusion?.error;
  if (error)
    scope.services.log({
      level: 'error',
      code: error.code,
      message: error.message,
      runId: scope.context.id,
      alert: true,
    });
}

export async function think(
  scope: RunScope,
  routes: readonly Route[],
  front: Front,
  toolFor: Producer['toolFor'],
  schema?: CompiledSchema,
): Promise<void> {
  const { hooks, middleware } = scope.services;
  const { state } = scope.session;
  const step = { agent: scope.run.task.name, routes, front };
  let refusal: ModelError | undefined;
  for (let overflows = 0; ;) {
    for (const handler of middleware.fit) {
      const fitting = handler(scope, step, refusal);
      if (fitting) await fitting;
      if (scope.session.isLarge) await giveWay();
    }
    if (scope.preflight && hooks.has('beforeModelInvoke')) await scope.preflight;
    let request: ModelRequest = { ...front, messages: state.history, outputSchema: schema?.json };
    if (hooks.has('beforeModelInvoke')) request = await guardRequest(scope, request);
    const estimated = estimateFront(request) + estimateHistory(request.messages);
    request.inputTokens = corrected(estimated, state.measurement);
    const reads = new EarlyReads(scope, toolFor);
    try {
      const answer = await answerStep(scope, routes, request, schema, reads);
      if (!answer) return;
      const measurement = { estimated, reported: answer.usage.inputTokens };
      if (isCorrection(measurement, state.measurement)) scope.append({ type: 'context.measured', measurement });
      reads.keep(answer, (firstCall) => record(scope, answer, firstCall));
      if (answer.unmetChoice) return scope.append({ type: 'answer.rejected', ...answer.unmetChoice });
      const lapse = answer.blanked ? undefined : findLapse(answer, request);
      if (lapse) return scope.append({ type: 'answer.rejected', lapse });
      return answer.output && recordOutput(scope, answer.output);
    } catch (error) {
      refusal = undefined;
      if (error instanceof OutdatedRequest) continue;
      if (!(error instanceof ModelError) || error.code !== 'context_too_long' || overflows++ === MOST_OVERFLOWS)
        throw error;
      refusal = error;
    } finally {
      const closing = reads.close();
      if (closing) await closing;
    }
  }
}
