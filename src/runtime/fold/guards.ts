import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type GuardEvent = { type: 'guard.placeholder' };

export type GuardState = object;

export const initialGuardState = (): GuardState => ({});

/** Sees every event, after the kernel's own fold has. */
export function foldGuard(_state: SessionState, _event: JournalEvent): void {}
