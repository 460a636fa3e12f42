// Apart from the connection, so that the public types do not need the SDK's.
export type LocalServer = {
  command: string;
  args?: readonly string[];
  env?: Readonly<Record<string, string>>;
  cwd?: string;
};
export type RemoteServer = { url: string; headers?: Readonly<Record<string, string>> };
