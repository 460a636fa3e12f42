import type { Session } from '../../kernel/runtime/session.ts';
import type { RunState } from '../../kernel/runtime/state.ts';

export type Try = {
  callId: string;
  tool: string;
  startedAtMs: number;
  spanId?: string;
  parentId?: string;
  input?: unknown;
};

/** What is remembered of a run between its events, while this process holds its session. */
export type Stretch = {
  session: Session;
  run: RunState;
  /** Absent when the run is not traced. */
  spanId: string | undefined;
  /** When the event before this one came. */
  previousAtMs: number;
  stepStartedAtMs?: number;
  /** By call id. A settled call has left the state by the time its event is seen. */
  toolsAsked: Map<string, string>;
  tries: Map<string, Try>;
  /** The model that was asked last, for an event that names none. */
  model?: string;
  isFromCache?: boolean;
};
