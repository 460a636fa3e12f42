// Brings the feature's additions to the public types.
import './telemetry.ts';
