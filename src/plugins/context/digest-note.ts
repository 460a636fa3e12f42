// The message that stands for a compacted history.
import type { Artifact } from '../../base/artifact.ts';
import { clipToTokens } from '../../base/messages/tokens.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { type Digest, showDigest, type Summary } from './compaction/digest.ts';
import { contextEvents } from './events.ts';
import { showState } from './state.ts';

type Rewrite = (text: string) => string;

const LEAST_FILE_TOKENS = 80;
const TRANSCRIPT = /^(?:turns|summaries)-\d+-\d+\.txt$/;

export function digestNote(state: SessionState, digest: Digest, files: Artifact[], mask: Rewrite, fileTokens = 0) {
  const waits = Array.from(state.waits.values(), ({ kind, message, args }) => {
    const line = `${kind}: ${message}${args === undefined ? '' : ` Arguments: ${JSON.stringify(args)}`}`;
    return clipToTokens(mask(line), 100);
  });
  const standing = { waits, files, fileTokens: Math.max(LEAST_FILE_TOKENS, fileTokens) };
  return [showDigest(digest, standing), showState(contextEvents.of(state))].filter(Boolean).join('\n');
}

/** Rewrites the summaries. Their transcripts still hold what is taken out, so the model is no longer led to them. */
export function redactDigest(scope: RunScope, redact: Rewrite, mask: Rewrite): void {
  const { state } = scope.session;
  const { digest: before, files } = contextEvents.of(state);
  if (!before) return;
  const redacted = ({ text, firstTurn, lastTurn }: Summary): Summary => ({ text: redact(text), firstTurn, lastTurn });
  const conclusions = before.conclusions && redacted(before.conclusions);
  const digest = { ...before, conclusions, summaries: before.summaries.map(redacted) };
  const dropped = files.filter(({ name }) => TRANSCRIPT.test(name)).map(({ id }) => id);
  const kept = files.filter(({ id }) => !dropped.includes(id));
  contextEvents.append(scope, {
    type: 'context.redacted',
    digest,
    note: digestNote(state, digest, kept, mask),
    dropped,
  });
}
