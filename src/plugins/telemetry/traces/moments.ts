import type { Problem } from '../../../base/errors.ts';
import type { JournalEvent } from '../../../kernel/runtime/events.ts';
import type { SessionFolder } from '../../../kernel/runtime/fold/folder.ts';
import type { ContextEvent } from '../../context/events.ts';
import type { GatewayEvent } from '../../gateway/events.ts';
import type { GuardrailEvent } from '../../guardrails/events.ts';
import type { Attributes } from './span.ts';

/** The events that telemetry tells apart. */
export type Observed = JournalEvent<ContextEvent | GatewayEvent | GuardrailEvent>;

type Moment = { name: string; attributes?: Attributes; error?: Problem };

/** The span for an event that is the only record of some work. It holds names from the config, and no content. */
export function momentOf(event: Observed, folder: Pick<SessionFolder, 'spanOf'>): Moment | undefined {
  switch (event.type) {
    case 'model.failed':
      return {
        name: `model_failed ${event.model}`,
        attributes: { 'longrein.retry_in_ms': event.retryInMs },
        error: event.error,
      };
    case 'stage.entered':
      return { name: `enter_stage ${event.stage}` };
    case 'agent.handedOver':
      return { name: `hand_over ${event.to}` };
    case 'run.recovered':
      return { name: 'take_over' };
    default:
      return folder.spanOf(event);
  }
}
