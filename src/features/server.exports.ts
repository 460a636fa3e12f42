// Brings the feature's additions to the public types.
import './server.ts';

export type { Caller, Handler, HandlerOptions, ServeOptions, Serving } from './server.ts';
export type { AuthConfig, ServerConfig } from './server/keys.ts';
