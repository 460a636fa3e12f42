// Keeps each request inside the model's window.
import { messageOf, type Problem, problemOf } from '../../base/errors.ts';
import { toStorable } from '../../base/json.ts';
import { isSameHistory, type Message, requirePaired } from '../../base/messages/message.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { corrected, estimateFront, estimateHistory, type Front } from '../../kernel/agents/request-size.ts';
import { Halt, type RunScope, unlessRefused } from '../../kernel/runtime/scope.ts';
import type { Route } from '../../models/gateway.ts';
import type { ModelError } from '../../models/model.ts';
import { contextEvents } from './events.ts';
import { showChanges, showState } from './state.ts';
import { type Budget, budgetOf, DEFAULT_COMPACT_AT, usualReserve } from './window.ts';
import type { Workspace } from './workspace.ts';

type Step = { routes: readonly Route[]; front: Front };

// No model's window is smaller, so such a refusal says nothing of it.
const SMALLEST_CAP = 1800;

const warnedOfRoom = new WeakSet<RunScope>();
const failedToSummarize = new WeakSet<RunScope>();

function count({ session: { state } }: RunScope, front: Front): { estimate: number; tokens: number } {
  const estimate = estimateFront(front) + estimateHistory(state.history);
  return { estimate, tokens: corrected(estimate, state.measurement) };
}

/** Returns whether the hook has shortened the history itself. */
async function askHook(scope: RunScope, error: Problem): Promise<boolean> {
  const { history } = scope.session.state;
  const { messages } = unlessRefused(
    await scope.services.hooks.guard(
      'onContextOverflow',
      { messages: [...history], error },
      scope.context,
      scope.stopping,
    ),
  );
  if (isSameHistory(messages, history)) return false;
  requirePaired(messages, 'onContextOverflow');
  const content = showState(contextEvents.of(scope.session.state));
  const isState = (message: Message): boolean =>
    message.role === 'user' && !!message.note && message.content.startsWith('<session_state>');
  const state: Message[] = content ? [{ role: 'user', content, note: true }] : [];
  const kept = toStorable(messages.filter((message) => !isState(message))) as Message[];
  scope.append({ type: 'context.replaced', messages: [...state, ...kept] });
  return true;
}

/** Returns whether the history has changed. */
async function shorten(workspace: Workspace, scope: RunScope, front: Front, budget: Budget, refusal?: ModelError) {
  await scope.preflight;
  const { estimate, tokens } = count(scope, front);
  const problem = refusal
    ? problemOf(refusal)
    : { code: 'context_filling', message: `The request takes ${tokens} of ${budget.window} tokens.` };
  if (await askHook(scope, problem)) return true;

  const isUrgent = refusal !== undefined || tokens > budget.most;
  if (!isUrgent && failedToSummarize.has(scope)) return false;
  const { compact, planCompaction } = await import('./compact.ts');
  // What the provider counts beyond our estimate may be in any part of the request, so all the room shrinks by it.
  const scale = Math.max(estimate / tokens, 0.25);
  const scaled = { window: budget.window * scale, most: budget.most * scale, threshold: budget.threshold * scale };
  const compaction = planCompaction(workspace, scope, { budget: scaled, front: estimateFront(front), isUrgent });
  if (!compaction) return false;
  try {
    await compact(workspace, scope, compaction);
    return true;
  } catch (error) {
    if (isUrgent || error instanceof Halt || scope.stopping.aborted) throw error;
    failedToSummarize.add(scope);
    const message = `The history could not be summarised, and is sent whole while it fits: ${messageOf(error)}`;
    scope.services.log({ level: 'warn', code: 'summary_failed', message, runId: scope.context.id });
    return false;
  }
}

function warnIfLow(scope: RunScope, tokens: number, window: number): void {
  if (window - tokens >= usualReserve(window) || warnedOfRoom.has(scope)) return;
  warnedOfRoom.add(scope);
  const message = `The request takes about ${tokens} of the window's ${window} tokens. Use shorter prompts, fewer tools or a larger window.`;
  scope.services.log({ level: 'warn', code: 'context_low', message, runId: scope.context.id });
}

function budgetFor(workspace: Workspace, scope: RunScope, { settings }: Front, modelWindow: number): Budget {
  const { compactAt = DEFAULT_COMPACT_AT } = workspace.settingsOf(scope);
  return budgetOf(workspace.windowOf(scope, modelWindow), compactAt, settings.maxOutputTokens);
}

function fitKnownWindow(workspace: Workspace, scope: RunScope, { routes: [route], front }: Step): void | Promise<void> {
  // A window that is only assumed is no reason to summarise: the provider will say when it is full.
  const budget = budgetFor(workspace, scope, front, !route || route.windowIsAssumed ? Infinity : route.contextWindow);
  const { tokens } = count(scope, front);
  if (tokens <= budget.threshold) return warnIfLow(scope, tokens, budget.window);
  return shorten(workspace, scope, front, budget).then(() =>
    warnIfLow(scope, count(scope, front).tokens, budget.window),
  );
}

/** The provider's word outranks the config and our count. Throws its error if nothing can be taken away. */
async function fitRefused(workspace: Workspace, scope: RunScope, { routes, front }: Step, refusal: ModelError) {
  const { contextWindow = Infinity } = refusal;
  const window = Math.floor(Math.min(contextWindow, count(scope, front).tokens * 0.9));
  const isOfFallback = routes.findIndex((route) => route.contextWindow === contextWindow) > 0;
  if (!(await shorten(workspace, scope, front, budgetFor(workspace, scope, front, window), refusal))) throw refusal;
  if (!isOfFallback && window >= SMALLEST_CAP && window < workspace.windowOf(scope))
    contextEvents.append(scope, { type: 'context.capped', window });
}

/** Returns a promise only when there is something to wait for. */
export function fit(workspace: Workspace, scope: RunScope, step: Step, refusal?: ModelError): void | Promise<void> {
  showChanges(scope);
  if (refusal) return fitRefused(workspace, scope, step, refusal);
  const lookUp = step.routes[0]?.lookUpWindow?.();
  if (!lookUp) return fitKnownWindow(workspace, scope, step);
  return unlessAborted(lookUp, scope.stopping).then(() => fitKnownWindow(workspace, scope, step));
}
