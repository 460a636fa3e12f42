// Compaction changes what the model is sent, never the journal.
import { LongreinError } from '../../base/errors.ts';
import { clipToTokens, estimateTokens } from '../../base/messages/tokens.ts';
import { estimateMessage } from '../../kernel/agents/request-size.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { ModelError } from '../../models/model.ts';
import { type Cut, findCut, isRequest } from './compaction/cut.ts';
import { addWrites, type Digest, findWrites, NO_DIGEST, showSummary, type Summary } from './compaction/digest.ts';
import { showMessage } from './compaction/strategies.ts';
import { digestNote } from './digest-note.ts';
import { contextEvents } from './events.ts';
import { showState } from './state.ts';
import { type Job, summarize } from './summarize.ts';
import type { Budget } from './window.ts';
import type { Workspace } from './workspace.ts';

/** `budget` and `front` are in our own estimate's tokens. When it `isUrgent`, the request cannot be sent as it is. */
export type Need = { budget: Budget; front: number; isUrgent: boolean };

/** `share` is the tokens of each summary. */
export type Compaction = Need & { cut: Cut; share: number };

const DEFAULT_KEEP_TURNS = 3;
const KEPT_SUMMARIES = 2;
const SHARE = { least: 48, most: 2000 };
// The conclusions, the summaries, the writes and the artifacts.
const SHARES_IN_DIGEST = KEPT_SUMMARIES + 2.25;
const DIGEST_WORDING = 120;

/** Returns nothing when compacting would not help. */
export function planCompaction(workspace: Workspace, scope: RunScope, need: Need): Compaction | undefined {
  const { history } = scope.session.state;
  const context = contextEvents.of(scope.session.state);
  const { window, threshold, most } = need.budget;
  const fixed = need.front + estimateTokens(showState(context)) + DIGEST_WORDING;
  // Where prompts and tools alone come near the threshold, the history still gets half of what is left.
  const room = Math.max(threshold - fixed, (most - fixed) / 2);
  const share = Math.floor(Math.max(SHARE.least, Math.min(SHARE.most, window / 32, room / 16)));
  const digest = share * SHARES_IN_DIGEST;
  const start = context.digest ? 1 : 0;
  const sizes = history.map(estimateMessage);
  const { keepTurns = DEFAULT_KEEP_TURNS } = workspace.settingsOf(scope);
  const cut = findCut(history, sizes, start, { usual: room - digest, most: most - fixed - digest, keepTurns });
  if (!cut) return undefined;
  const freed = sizes.reduce(
    (sum, size, at) => (at >= start && at < cut.from && at !== cut.request ? sum + size : sum),
    0,
  );
  return need.isUrgent || freed >= room / 8 ? { ...need, cut, share } : undefined;
}

const noSummary = (): LongreinError =>
  new LongreinError('empty_summary', 'The summariser wrote nothing.', 'Give summaries a model that thinks less.');

/** Stands in when no summary can ever be had of these messages, which would otherwise make the session unusable. */
function excerpt({ texts, kind, tokens }: Job): string {
  const chosen = kind === 'summary' ? texts.filter((text) => text.startsWith('[user]')) : texts;
  const lines = chosen.map((text) => clipToTokens(text, Math.max(20, tokens / chosen.length - 5)));
  return clipToTokens(
    ['No summary could be made. These are excerpts; the source has everything.', ...lines].join('\n'),
    tokens,
  );
}

async function condense(
  workspace: Workspace,
  scope: RunScope,
  { share, budget, isUrgent }: Compaction,
  what: { kind: Job['kind']; texts: string[]; firstTurn: number; lastTurn: number },
): Promise<Summary> {
  const { kind, firstTurn, lastTurn } = what;
  const texts = what.texts.map((text) => workspace.mask(scope, text));
  const job = { kind, texts, tokens: share, window: budget.window };
  const written = await summarize(workspace, scope, job).catch((error: unknown) => {
    const isForGood = error instanceof ModelError && ['content_refused', 'context_too_long'].includes(error.code);
    if (isUrgent && isForGood) return '';
    throw error;
  });
  if (!written && !isUrgent) throw noSummary();
  if (!written) {
    const message = `No summary of turns ${firstTurn} to ${lastTurn} could be had, so excerpts stand in for it.`;
    scope.services.log({ level: 'warn', code: 'summary_failed', message, runId: scope.context.id });
  }
  const name = `${kind === 'summary' ? 'turns' : 'summaries'}-${firstTurn}-${lastTurn}.txt`;
  const source = await workspace.artifacts.put(scope, 'transcript', { name, data: what.texts.join('\n') });
  return { text: written || excerpt(job), firstTurn, lastTurn, source: source.id };
}

async function makeDigest(workspace: Workspace, scope: RunScope, compaction: Compaction): Promise<Digest> {
  const { history } = scope.session.state;
  const context = contextEvents.of(scope.session.state);
  const { cut, share } = compaction;
  const before = context.digest ?? NO_DIGEST;
  const gone = history.slice(context.digest ? 1 : 0, cut.from);
  const firstTurn = before.turns + 1;
  const lastTurn = before.turns + gone.filter(isRequest).length;
  const texts = gone.map(showMessage);
  const summary = await condense(workspace, scope, compaction, { kind: 'summary', texts, firstTurn, lastTurn });

  let { conclusions, summaries } = before;
  const older = [...(conclusions ? [conclusions] : []), ...summaries];
  // They are too long also when the window has shrunk since they were written.
  const olderTokens = older.reduce((sum, { text }) => sum + estimateTokens(text), 0);
  if (summaries.length >= KEPT_SUMMARIES || olderTokens > KEPT_SUMMARIES * share * 1.1) {
    conclusions = await condense(workspace, scope, compaction, {
      kind: 'conclusions',
      texts: older.map((each) => showSummary('Summary', each)),
      firstTurn: 1,
      lastTurn: older.at(-1)?.lastTurn ?? 1,
    });
    summaries = [];
  }

  // An agent that is asked may write, and is no tool of the registry.
  const hasEffect = (name: string): boolean =>
    (scope.services.tools.get(name)?.effect ?? (name.startsWith('ask_') ? 'write' : 'read')) !== 'read';
  const writes = findWrites(gone, hasEffect, (text) => workspace.mask(scope, text));
  const turns = cut.request === undefined ? lastTurn : lastTurn - 1;
  return { turns, conclusions, summaries: [...summaries, summary], ...addWrites(before, writes, share) };
}

/** Appends nothing unless every summary is there, so a failure leaves the history as it was. */
export async function compact(workspace: Workspace, scope: RunScope, compaction: Compaction): Promise<void> {
  const digest = await makeDigest(workspace, scope, compaction);
  const { state } = scope.session;
  const mask = (text: string): string => workspace.mask(scope, text);
  const note = digestNote(state, digest, contextEvents.of(state).files, mask, compaction.share / 4);
  scope.stopping.throwIfAborted();
  contextEvents.append(scope, { type: 'context.compacted', cut: compaction.cut, digest, note });
}
