// Brings the feature's additions to the public types.
import './context.ts';

export type { Artifacts, NewArtifact, OpenedArtifact } from '../artifacts/artifact.ts';
export type { Summarize } from '../context/compaction/strategies.ts';
export type { ContextSettings } from '../context/settings.ts';
export type { Attachment } from '../runtime/fold/context.ts';
export type { AttachmentRule } from './context/attachments.ts';
export type { PromptInfo } from './context/prompts-api.ts';
export type { SessionVariables } from './context/state.ts';
