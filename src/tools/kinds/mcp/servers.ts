// Apart from the connection, so that the public types do not need the SDK's.
import type { Auth } from '../http/auth.ts';
import type { OAuth2Config } from '../http/oauth2.ts';

export type LocalServer = {
  /** Starts a server on stdio, which is not sandboxed. */
  command: string;
  /** The command's arguments. */
  args?: readonly string[];
  /** Its variables, besides `HOME`, `PATH` and the like. */
  env?: Readonly<Record<string, string>>;
  /** Where it starts. By default the config's folder. */
  cwd?: string;
};
export type RemoteServer = {
  /** A server on streamable HTTP. */
  url: string;
  /** Sent with every request to it. */
  headers?: Readonly<Record<string, string>>;
};

export type McpAuth = Omit<Auth, 'oauth2'> & {
  /** A client-credentials token, shared by all calls and renewed before it expires. */
  oauth2?: Omit<OAuth2Config, 'tokenUrl'> & {
    /** Where tokens are issued. */
    tokenUrl?: string;
    /** In place of `tokenUrl`: the authorization server. The rest is discovered. */
    issuer?: string;
  };
};
