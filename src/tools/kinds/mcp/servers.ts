// Apart from the connection, so that the public types do not need the SDK's.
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
