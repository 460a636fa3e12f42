import type { Host } from '../../kernel/plugin/plugin.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { PublisherState } from '../kafka/index.ts';
import type { Masker } from '../masking/masker.ts';

/** Tells whether a run's model had any memory in view. */
export type Recall = { isOnFor(agent: string): boolean; isInView(session: SessionState): boolean };

export type Needs = { masker?: Masker; publishersOf(host: Host): readonly PublisherState[]; recall?: Recall };
