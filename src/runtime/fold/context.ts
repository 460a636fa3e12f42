import type { Artifact } from '../../artifacts/artifact.ts';
import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

export type ContextEvent = { type: 'artifact.stored'; artifact: Artifact };

export type ContextState = {
  /** What the run that was started last has stored. */
  runArtifacts: Artifact[];
};

export const initialContextState = (): ContextState => ({ runArtifacts: [] });

/** Whether the event changes only what the model is sent, and so is left out of the transcript. */
export const changesViewOnly = ({ type }: JournalEvent): boolean => type === 'context.replaced';

/** Sees every event, after the kernel's own fold has. */
export function foldContext({ context }: SessionState, event: JournalEvent): void {
  if (event.type === 'run.started') context.runArtifacts = [];
  if (event.type === 'artifact.stored') context.runArtifacts.push(event.artifact);
}
