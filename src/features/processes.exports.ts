// Brings the feature's additions to the public types.
import './processes.ts';

export { StepFailed } from '../workflows/flow.ts';
export type { AskOptions, Compensation, Recovery, Reply, ToolOptions } from '../workflows/workflow.ts';
export type { SystemEvent } from './processes/events.ts';
export type { ScheduleConfig } from './processes/schedules.ts';
