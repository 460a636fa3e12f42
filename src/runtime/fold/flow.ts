import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type FlowEvent = { type: 'flow.placeholder' };

export type FlowState = object;

export const initialFlowState = (): FlowState => ({});

/** Sees every event, after the kernel's own fold has. */
export function foldFlow(_state: SessionState, _event: JournalEvent): void {}
