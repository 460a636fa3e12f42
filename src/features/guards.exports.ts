// Brings the feature's additions to the public types.
import './guards.ts';
