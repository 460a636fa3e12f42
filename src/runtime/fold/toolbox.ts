import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type ToolboxEvent = { type: 'toolbox.placeholder' };

export type ToolboxState = object;

export const initialToolboxState = (): ToolboxState => ({});

/** Sees every event, after the kernel's own fold has. */
export function foldToolbox(_state: SessionState, _event: JournalEvent): void {}
