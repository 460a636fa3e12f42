import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { GuardrailJudged } from '../../tools/rules/guardrail.ts';

/** `typed` means that the user wrote it themselves. `field` is where a marked value stood. */
export type MaskedValue = { placeholder: string; kind: string; value: string; typed?: true; field?: string };

export type MaskingEvent =
  | GuardrailJudged
  | { type: 'pii.masked'; values: MaskedValue[] }
  | { type: 'pii.touched'; callId: string; tool: string; in: 'arguments' | 'result'; kinds: string[] };

export type MaskingState = {
  /** It only grows. A later entry for a placeholder replaces an earlier one. */
  masked: MaskedValue[];
};

export const maskingEvents = defineEvents<MaskingEvent, MaskingState>({
  name: 'masking',
  version: 1,
  initial: () => ({ masked: [] }),
  reducers: {
    'pii.masked'({ masked }, { values }) {
      for (const value of values) masked.push(value);
    },
    'pii.touched': recordOnly,
    'guardrail.judged': recordOnly,
  },
  view({ masked }, run) {
    if (masked.length > 0) run.sensitive = true;
  },
  details: {
    'pii.masked': ({ values }) => values.map(({ kind }) => kind).join(', '),
    'pii.touched': (event) => `${event.kinds.join(', ')} in the ${event.in} of ${event.tool}`,
  },
});

/** The values of a session that may not exist. */
export const valuesIn = (session: SessionState | undefined): MaskingState | undefined =>
  session && maskingEvents.of(session);
