// Brings the feature's additions to the public types.
import './toolbox.ts';
