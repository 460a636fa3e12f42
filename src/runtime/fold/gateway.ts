import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type GatewayEvent = { type: 'gateway.placeholder' };

export type GatewayState = object;

export const initialGatewayState = (): GatewayState => ({});

/** Sees every event, after the kernel's own fold has. */
export function foldGateway(_state: SessionState, _event: JournalEvent): void {}
