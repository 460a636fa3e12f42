export type { TelemetryConfig } from './telemetry.ts';
export type { TelemetryApi } from './telemetry/api.ts';
export type { Overview } from './telemetry/overview.ts';
