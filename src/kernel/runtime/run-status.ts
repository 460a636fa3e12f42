export const RUN_STATUSES = ['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const hasEnded = (status: RunStatus): boolean =>
  status !== 'queued' && status !== 'running' && status !== 'waiting';

/** The run needs nobody to drive it. */
export const isAtRest = (status: RunStatus): boolean => status !== 'queued' && status !== 'running';
