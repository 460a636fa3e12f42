// An agent's `model` command: one request, through the hooks and the gateway, into the journal.
import { LongreinError, problemOf } from '../errors.ts';
import { toStorable } from '../json.ts';
import { findPairingFault, type Message } from '../messages/message.ts';
import type { Route } from '../models/gateway.ts';
import { ModelError, type ModelRequest } from '../models/model.ts';
import { ask } from '../runtime/ask.ts';
import type { Answer, Question } from '../runtime/layers.ts';
import { type RunScope, unlessRefused } from '../runtime/scope.ts';
import { callIdOf } from '../runtime/state.ts';

const MOST_OVERFLOWS = 3;

function requirePaired(messages: readonly Message[], hook: string): void {
  const fault = findPairingFault(messages);
  if (!fault) return;
  const hint = 'Keep or drop an answer together with the results of its calls.';
  throw new LongreinError('invalid_hook_result', `${hook} returned messages in which ${fault}.`, hint);
}

const isSame = (a: readonly Message[], b: readonly Message[]): boolean =>
  a.length === b.length && a.every((message, index) => message === b[index]);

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
  const sent = isSame(changed.messages, messages) ? messages : [...changed.messages];
  if (sent !== messages) requirePaired(sent, 'beforeModelInvoke');
  // A hook can narrow the tools on offer, never widen them.
  const offered = tools.filter((tool) => changed.tools.includes(tool.name));
  return { instructions: changed.instructions, messages: sent, settings: changed.settings, tools: offered };
}

async function guardAnswer(scope: RunScope, answer: Answer): Promise<Answer> {
  const { hooks } = scope.services;
  const subject = { text: answer.text, calls: answer.calls, usage: { ...answer.usage } };
  const output = unlessRefused(await hooks.guard('afterModelOutput', subject, scope.context, scope.stopping));
  const calls = [...output.calls];
  const final = calls.length === 0;
  if (!final && !output.text) return { ...answer, text: '', calls };
  const { text } = unlessRefused(
    await hooks.guard('beforeResponseRender', { text: output.text, final }, scope.context, scope.stopping),
  );
  return { ...answer, text, calls };
}

/** One answer. What a hook may change or refuse is held back from the stream until the hook has seen it. */
async function answerStep(scope: RunScope, routes: readonly Route[], request: ModelRequest): Promise<Answer> {
  const { hooks } = scope.services;
  const isGuarded = hooks.has('afterModelOutput') || hooks.has('beforeResponseRender');
  let shownText = '';
  let hasShown = false;
  const onDelta: Question['onDelta'] = (delta) => {
    if (isGuarded || scope.stopping.aborted || (delta.type === 'text.reset' && !hasShown)) return;
    hasShown = delta.type !== 'text.reset';
    if (delta.type !== 'reasoning.delta') shownText = delta.type === 'text.delta' ? shownText + delta.text : '';
    scope.emit(delta);
  };

  let answer: Answer | undefined;
  try {
    answer = await ask(scope, { purpose: 'step', routes, request, onDelta });
    if (isGuarded) answer = await guardAnswer(scope, answer);
    if (answer.text && !shownText) scope.emit({ type: 'text.delta', text: answer.text });
    return answer;
  } catch (error) {
    // A run that is handed back asks again, so only a halted one keeps its partial text.
    const text = scope.run.halt ? shownText.toWellFormed() : '';
    if (!text && hasShown) scope.emit({ type: 'text.reset' });
    if (text || answer) scope.append({ type: 'model.interrupted', text, usage: answer?.usage });
    throw error;
  }
}

async function shortenHistory(scope: RunScope, error: ModelError): Promise<void> {
  const { history } = scope.session.state;
  const subject = { messages: [...history], error: problemOf(error) };
  const { messages } = unlessRefused(
    await scope.services.hooks.guard('onContextOverflow', subject, scope.context, scope.stopping),
  );
  if (isSame(messages, history)) throw error;
  requirePaired(messages, 'onContextOverflow');
  scope.append({ type: 'context.replaced', messages: toStorable(messages) as Message[] });
}

function record(scope: RunScope, { model, text, calls, reasoning, cutOff, usage }: Answer): void {
  const numbered = scope.session.state.callsNumbered;
  const toolCalls = calls.map((call, index) => ({
    id: callIdOf(numbered + index + 1),
    name: call.name.toWellFormed(),
    arguments: call.arguments.toWellFormed(),
  }));
  scope.append({
    type: 'model.answered',
    model,
    text: text.toWellFormed(),
    calls: toolCalls.length > 0 ? toolCalls : undefined,
    reasoning,
    cutOff: cutOff || undefined,
    usage,
  });
}

export async function think(
  scope: RunScope,
  routes: readonly Route[],
  front: Omit<ModelRequest, 'messages'>,
): Promise<void> {
  const { hooks } = scope.services;
  for (let overflows = 0; ; overflows++) {
    let request: ModelRequest = { ...front, messages: scope.session.state.history };
    if (hooks.has('beforeModelInvoke')) request = await guardRequest(scope, request);
    try {
      return record(scope, await answerStep(scope, routes, request));
    } catch (error) {
      if (!(error instanceof ModelError) || error.code !== 'context_too_long' || overflows === MOST_OVERFLOWS)
        throw error;
      await shortenHistory(scope, error);
    }
  }
}
