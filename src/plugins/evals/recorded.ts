import type { JournalEvent, NewEvent } from '../../kernel/runtime/events.ts';
import type { ArtifactEvent } from '../artifacts/events.ts';
import type { ContextEvent } from '../context/events.ts';
import type { GuardrailEvent } from '../guardrails/events.ts';
import type { MaskingEvent } from '../masking/events.ts';
import type { PromptEvent } from '../prompts/events.ts';

export type PluginEventRead = ArtifactEvent | ContextEvent | GuardrailEvent | MaskingEvent | PromptEvent;

/** The events that replays, forks and evals tell apart. They pass any other on as it is. */
export type RecordedEvent = JournalEvent<PluginEventRead>;

export type NewRecordedEvent = NewEvent | PluginEventRead;

/** Journals a copy of an event, whoever it belongs to. */
export const appendAgain = (target: { append(event: NewEvent): void }, event: { type: string }): void =>
  target.append({ ...event } as NewEvent);
