import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Place } from '../../kernel/stores/backup/erasure-list.ts';
import type { RunArtifacts } from '../artifacts/run-artifacts.ts';
import type { Masker } from '../masking/masker.ts';
import type { UsageProvides } from '../usage/index.ts';

export type Needs = UsageProvides & {
  masker?: Masker;
  erasureList?: Place;
  artifactsOf(this: void, host: Host): RunArtifacts;
};

/** The host, with what the plug-in was given. */
export type AuditHost = Host & Needs;
