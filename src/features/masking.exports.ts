// Brings the feature's additions to the public types.
import './masking.ts';

export type { PiiConfig } from '../config/guards.ts';
export { detectPii, type PiiOptions } from '../security/sensitive/detect.ts';
export type { PiiKind, PiiSpan } from '../security/sensitive/span.ts';
