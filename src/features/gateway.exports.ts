// Brings the feature's additions to the public types.
import './gateway.ts';

export type { EmbedderConfig } from '../config/embedder.ts';
export type { Embedder } from '../models/embedder.ts';
export type { Price } from '../models/prices.ts';
export type { Budget } from './gateway/budgets.ts';
export type { TierFacts, Tiers } from './gateway/tiers.ts';
