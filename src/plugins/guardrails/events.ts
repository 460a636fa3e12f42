import { toText } from '../../base/json.ts';
import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';
import type { Answer } from '../../kernel/runtime/middleware.ts';
import type { GuardrailJudged } from '../../tools/rules/guardrail.ts';

export type GuardrailEvent =
  | GuardrailJudged
  /** An answer that waits for a review. It is no part of the conversation yet. */
  | { type: 'guardrail.held'; answer: Answer };

export type GuardrailState = {
  /** How the user's first and latest messages begin. Compaction does not touch them. */
  requests: string[];
  heldAnswer?: Answer;
};

export const MOST_REQUESTS = 24;
export const LONGEST_REQUEST = 1000;

function rememberRequest({ requests }: GuardrailState, text: string): void {
  // Cut after a word, so that no half of a number is left for a model to see.
  const start = text.length > LONGEST_REQUEST ? text.slice(0, LONGEST_REQUEST).replace(/[!-~][!-~ ]{0,60}$/, '') : text;
  if (requests.push(start) > MOST_REQUESTS) requests.splice(1, 1);
}

const dropHeldAnswer = (own: GuardrailState): void => void (own.heldAnswer = undefined);

export const guardrailEvents = defineEvents<GuardrailEvent, GuardrailState>({
  name: 'guardrails',
  version: 2,
  initial: () => ({ requests: [] }),
  runFields: ['heldAnswer'],
  reducers: {
    'guardrail.judged': recordOnly,
    'guardrail.held': (own, { answer }) => void (own.heldAnswer = answer),
    'run.started': dropHeldAnswer,
    'model.answered': dropHeldAnswer,
    'run.prepared'(own, _event, { run }) {
      if (run?.task.kind === 'agent' && !run.task.followUp && !run.task.afterHold)
        rememberRequest(own, toText(run.input));
    },
    'message.joined': (own, { task, input = task.input }) => rememberRequest(own, toText(input)),
    'messages.imported'(own, { messages }) {
      for (const { role, content } of messages) if (role === 'user') rememberRequest(own, content);
    },
  },
  details: {
    'guardrail.judged': ({ guardrail, stage, verdict, reason }) =>
      `${guardrail} on the ${stage}: ${verdict}${reason ? `, ${reason}` : ''}`,
  },
  spans: {
    'guardrail.judged': ({ guardrail, stage, verdict }) => ({
      name: `guardrail ${guardrail}`,
      attributes: { 'longrein.guardrail.stage': stage, 'longrein.guardrail.verdict': verdict },
    }),
  },
});
