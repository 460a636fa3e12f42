import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { GuardrailJudged } from '../../tools/rules/guardrail.ts';

/**
 * `typed` means that the user may see it: they wrote or attached it, or it is an account or a contact in the static
 * instructions. `field` is where a marked value stood.
 */
export type MaskedValue = { placeholder: string; kind: string; value: string; typed?: true; field?: string };

/**
 * The first `messages` of the history, of `chars` characters, have been scanned under `rules`, while the session held
 * so many `values`. Only those at the places in `changed` had anything to mask.
 */
export type Scanned = { rules: string; messages: number; chars: number; values: number; changed: number[] };

export type MaskingEvent =
  | GuardrailJudged
  /** `changed` starts at the message `from`, and adds to what the event before has said. */
  | ({ type: 'pii.scanned'; from: number } & Scanned)
  | { type: 'pii.masked'; values: MaskedValue[] }
  | { type: 'pii.touched'; callId: string; tool: string; in: 'arguments' | 'result'; kinds: string[] };

export type MaskingState = {
  /** It only grows. A later entry for a placeholder replaces an earlier one. */
  masked: MaskedValue[];
  scanned?: Scanned;
};

const forgetScan = (own: MaskingState): void => void (own.scanned = undefined);

export const maskingEvents = defineEvents<
  MaskingEvent,
  MaskingState,
  { type: 'context.compacted' } | { type: 'context.redacted' }
>({
  name: 'masking',
  version: 3,
  initial: () => ({ masked: [] }),
  reducers: {
    'pii.masked'({ masked }, { values }) {
      for (const value of values) masked.push(value);
    },
    'pii.scanned'(own, { rules, messages, chars, values, changed, from }) {
      const earlier = from > 0 ? own.scanned : { messages: 0, changed: [] };
      own.scanned =
        earlier?.messages === from
          ? { rules, messages, chars, values, changed: [...earlier.changed, ...changed] }
          : undefined;
    },
    'context.compacted': forgetScan,
    'context.redacted': forgetScan,
    'context.replaced': forgetScan,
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
