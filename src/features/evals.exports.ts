// Brings the feature's additions to the public types.
import './evals.ts';

export type { Comparison } from '../evals/canary.ts';
export type { EvalCase } from '../evals/cases.ts';
export type { Feedback } from '../evals/feedback.ts';
export type { ForkOptions } from '../evals/fork.ts';
export type { Difference, Replay } from '../evals/replay.ts';
export type { EvalReport, Trial } from '../evals/report.ts';
export type { Tuning } from '../evals/tune.ts';
