import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Masker } from '../masking/masker.ts';

export type Needs = {
  masker?: Masker;
};

/** The host, with what the plug-in was given. */
export type KafkaHost = Host & Needs;
