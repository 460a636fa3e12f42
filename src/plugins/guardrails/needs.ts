import type { Deployment } from '../../kernel/deployment.ts';
import type { Embedder } from '../../models/embedder.ts';
import type { Route } from '../../models/gateway.ts';
import type { Masking } from '../masking/index.ts';

export type Needs = Masking & { embedder?: Embedder; cheapRoutes?: readonly Route[] };

/** The deployment, with what the plug-in was given. */
export type Guarded = Deployment & Needs;
