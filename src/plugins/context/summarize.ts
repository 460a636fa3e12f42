// Asking for a summary.
import { clipToTokens, estimateTokens, splitByTokens } from '../../base/messages/tokens.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { section } from '../../base/sections.ts';
import { consult } from '../../kernel/runtime/ask.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { ModelError } from '../../models/model.ts';
import { instructionsFor, type Strategy } from './compaction/strategies.ts';
import type { Workspace } from './workspace.ts';

export type Job = {
  kind: 'summary' | 'conclusions';
  /** One for each message, already masked. */
  texts: readonly string[];
  /** The summary's length, and the window that a request for it must fit. */
  tokens: number;
  window: number;
};

const MOST_PIECES = 32;
const MOST_SHRINKS = 2;
// Reasoning models count their thinking against the output limit. The summary is clipped afterwards.
const THINKING_TOKENS = 4000;

/** Pieces that each fit one request. Of a history too long for them, the first and the last are read. */
function piecesOf(texts: readonly string[], tokens: number): string[] {
  const whole = texts.map((text) => clipToTokens(text, (tokens * MOST_PIECES) / 4)).join('\n');
  const pieces = [...splitByTokens(whole, tokens)];
  return pieces.filter((_, index) => index === 0 || index > pieces.length - MOST_PIECES);
}

async function askForSummary(workspace: Workspace, scope: RunScope, job: Job, focus: string): Promise<string> {
  const routes = workspace.sideRoutesOf(scope);
  const window = Math.min(job.window, routes[0]?.contextWindow ?? Infinity);
  const instructions = instructionsFor(job.kind, focus, job.tokens);
  const settings = { maxOutputTokens: Math.floor(Math.min(job.tokens + THINKING_TOKENS, window / 4)) };
  let summary = '';
  for (const piece of piecesOf(job.texts, Math.max(200, window * 0.66 - job.tokens))) {
    const content = section('transcript', summary ? `[summary of what came before] ${summary}\n${piece}` : piece);
    const { text } = await consult(scope, 'summary', routes, {
      instructions,
      messages: [{ role: 'user', content, note: true }],
      tools: [],
      settings,
      inputTokens: estimateTokens(instructions + content),
    });
    summary = clipToTokens(text.trim(), job.tokens);
    if (!summary) break;
  }
  return summary;
}

/** Returns an empty text when the summariser wrote none. */
export async function summarize(workspace: Workspace, scope: RunScope, job: Job): Promise<string> {
  const strategy: Strategy = workspace.settingsOf(scope).strategy ?? 'general';
  if (typeof strategy === 'function') {
    const given = { text: job.texts.join('\n'), kind: job.kind, maxTokens: job.tokens };
    const written: unknown = await unlessAborted(strategy(given), scope.stopping);
    return typeof written === 'string' ? clipToTokens(written.trim(), job.tokens).toWellFormed() : '';
  }
  const focus = scope.run.stageFocus ?? (typeof strategy === 'string' ? strategy : strategy.focus);
  for (let shrinks = 0, { window } = job; ; shrinks++) {
    try {
      return (await askForSummary(workspace, scope, { ...job, window }, focus)).toWellFormed();
    } catch (error) {
      if (!(error instanceof ModelError) || error.code !== 'context_too_long' || shrinks === MOST_SHRINKS) throw error;
      window = Math.min(window / 2, error.contextWindow ?? Infinity);
    }
  }
}
