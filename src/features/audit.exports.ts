// Brings the feature's additions to the public types.
import './audit.ts';

export { type Checkpoint, verifyCheckpoint } from '../journal/checkpoint.ts';
export type { AuditProblem, Verification } from '../journal/verify.ts';
export type { Alert } from '../security/alerts/alert.ts';
export type { AuditRecord } from '../security/audit/entry.ts';
export type { AlertsConfig } from './audit/alerts.ts';
export type { AuditFilter } from './audit/api.ts';
