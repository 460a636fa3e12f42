import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type ContextEvent = { type: 'context.placeholder' };

export type ContextState = object;

export const initialContextState = (): ContextState => ({});

/** Sees every event, after the kernel's own fold has. */
export function foldContext(_state: SessionState, _event: JournalEvent): void {}
