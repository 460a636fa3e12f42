// Brings the feature's additions to the public types.
import './server.ts';
