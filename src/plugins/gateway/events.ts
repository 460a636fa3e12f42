import type { Decision } from '../../models/routing.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';

export type GatewayEvent =
  /** A model was chosen among several. `from` is the one that was left, for that `reason`. */
  | { type: 'model.routed'; model: string; reason: Decision['reason']; from?: string }
  /** The tier rule at this index chose the models for a step. */
  | { type: 'model.tiered'; rule: number; models: string[] }
  /** The next answer came from the response cache. `similarity` is absent for an exact match. */
  | { type: 'model.recalled'; model: string; similarity?: number };

export type GatewayState = object;

export const initialGatewayState = (): GatewayState => ({});

/** These events are a record only: they change no state. */
export function foldGateway(_state: SessionState, _event: JournalEvent): void {}
