// Brings the feature's additions to the public types.
import './context.ts';
