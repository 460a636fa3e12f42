// Brings the feature's additions to the public types.
import './memory.ts';
