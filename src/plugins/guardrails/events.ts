import { toText } from '../../base/json.ts';
import type { Action, Stage } from '../../tools/rules/guardrail.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { Answer } from '../../kernel/runtime/middleware.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';

/** `typed` means that the user wrote it themselves. `field` is where a marked value stood. */
export type MaskedValue = { placeholder: string; kind: string; value: string; typed?: true; field?: string };

export type GuardEvent =
  | {
      type: 'guardrail.judged';
      stage: Stage;
      guardrail: string;
      verdict: Action | 'pass';
      reason?: string;
      callId?: string;
      tool?: string;
      /** The similarity, for `off-topic`. */
      score?: number;
    }
  /** An answer that waits for a review. It is no part of the conversation yet. */
  | { type: 'guardrail.held'; answer: Answer }
  | { type: 'untrusted.entered'; tool: string }
  | { type: 'pii.masked'; values: MaskedValue[] }
  | { type: 'pii.touched'; callId: string; tool: string; in: 'arguments' | 'result'; kinds: string[] };

declare module '../../kernel/runtime/events.ts' {
  interface AcceptedTask {
    /** The tool through which outside text had reached the parent. */
    untrustedBy?: string;
  }
}

export type GuardState = {
  /** It only grows. A later entry for a placeholder replaces an earlier one. */
  masked: MaskedValue[];
  /** What first brought outside text into the session. */
  untrustedBy?: string;
  /** How the user's first and latest messages begin. Compaction does not touch them. */
  requests: string[];
  heldAnswer?: Answer;
};

export const ATTACHMENT = 'an attachment';
export const MOST_REQUESTS = 24;
export const LONGEST_REQUEST = 1000;

export const initialGuardState = (): GuardState => ({ masked: [], requests: [] });

function rememberRequest({ requests }: GuardState, text: string): void {
  // Cut after a word, so that no half of a number is left for a model to see.
  const start = text.length > LONGEST_REQUEST ? text.slice(0, LONGEST_REQUEST).replace(/[!-~][!-~ ]{0,60}$/, '') : text;
  if (requests.push(start) > MOST_REQUESTS) requests.splice(1, 1);
}

/** Sees every event, after the kernel's own fold has. */
export function foldGuard({ guards, run }: SessionState, event: JournalEvent): void {
  switch (event.type) {
    case 'run.started':
      guards.untrustedBy ??= run?.task.untrustedBy;
      guards.heldAnswer = undefined;
      return;
    case 'run.prepared':
      if (run?.task.kind === 'agent' && !run.task.followUp) rememberRequest(guards, toText(run.input));
      return;
    case 'messages.imported':
      for (const { role, content } of event.messages) if (role === 'user') rememberRequest(guards, content);
      return;
    case 'guardrail.held':
      guards.heldAnswer = event.answer;
      return;
    case 'model.answered':
      guards.heldAnswer = undefined;
      return;
    case 'untrusted.entered':
      guards.untrustedBy ??= event.tool;
      return;
    case 'attachments.read':
      guards.untrustedBy ??= ATTACHMENT;
      return;
    case 'pii.masked':
      for (const value of event.values) guards.masked.push(value);
      return;
  }
}
