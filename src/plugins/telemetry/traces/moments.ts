import type { GuardrailEvent } from '../../guardrails/events.ts';
import type { GatewayEvent } from '../../gateway/events.ts';
import type { ContextEvent } from '../../context/events.ts';
import type { Problem } from '../../../base/errors.ts';
import type { JournalEvent } from '../../../kernel/runtime/events.ts';
import type { Attributes } from './span.ts';

/** The events that telemetry tells apart. */
export type Observed = JournalEvent<
  ContextEvent | GatewayEvent | GuardrailEvent | { type: 'memory.recalled'; recalled: string[] }
>;

type Moment = { name: string; attributes?: Attributes; error?: Problem };

/** The span for an event that is the only record of some work. It holds names from the config, and no content. */
export function momentOf(event: Observed): Moment | undefined {
  switch (event.type) {
    case 'model.failed':
      return {
        name: `model_failed ${event.model}`,
        attributes: { 'longrein.retry_in_ms': event.retryInMs },
        error: event.error,
      };
    case 'guardrail.judged':
      return {
        name: `guardrail ${event.guardrail}`,
        attributes: { 'longrein.guardrail.stage': event.stage, 'longrein.guardrail.verdict': event.verdict },
      };
    case 'memory.recalled':
      return { name: 'recall_memory', attributes: { 'longrein.memory.recalled': event.recalled.length } };
    case 'context.compacted':
      return { name: 'compact_context' };
    case 'stage.entered':
      return { name: `enter_stage ${event.stage}` };
    case 'agent.handedOver':
      return { name: `hand_over ${event.to}` };
    case 'run.recovered':
      return { name: 'take_over' };
    default:
      return undefined;
  }
}
