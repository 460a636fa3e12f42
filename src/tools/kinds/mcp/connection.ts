import { resolve } from 'node:path';
import {
  Client,
  type Tool as McpTool,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf } from '../../../base/errors.ts';
import { unlessAborted } from '../../../base/resilience/deadline.ts';
import { rewriteReply } from '../../../base/rewrite-reply.ts';
import { reasonOf } from '../http/network.ts';
import { addExactCopies, addExactCopy } from './numbers.ts';
import type { LocalServer, RemoteServer } from './servers.ts';

export type McpTransport = {
  server: LocalServer | RemoteServer;
  folder: string;
  timeoutMs: number;
  /** Adds the credentials. */
  fetch: (url: string | URL, init?: RequestInit) => Promise<Response>;
  onListed(tools: McpTool[]): void;
  onListFailed(error: unknown): void;
};

const LONGEST_STDERR = 1000;
const LARGEST_ANSWER_BYTES = 10 * 2 ** 20;
const MOST_PAGES = 1000;
const GOODBYE_MS = 1000;

/** One handshake with a server. It is never mended: a broken one is retired, and another is made. */
export class Connection {
  readonly client: Client;
  readonly #route: McpTransport;
  readonly #transport: Transport;
  tools: McpTool[] = [];
  isRetired = false;
  #calls = 0;
  #listings = 0;
  #stderr = '';
  #closing: Promise<void> | undefined;

  /** Resolves only once the tools are listed. */
  static async open(route: McpTransport): Promise<Connection> {
    const connection = new Connection(route);
    try {
      await connection.client.connect(connection.#transport, { timeout: route.timeoutMs });
      // A current server keeps no session, so the end of this stream is the only sign that it has restarted.
      void connection.client.autoOpenedSubscription?.closed.then(() => connection.retire());
      await connection.list();
      return connection;
    } catch (error) {
      await connection.retire();
      const said = connection.#stderr.trim();
      throw new Error(`${messageOf(reasonOf(error))}${said && `. It wrote: ${said}`}`, { cause: error });
    }
  }

  private constructor(route: McpTransport) {
    const { server, folder, timeoutMs } = (this.#route = route);
    const onChanged = (): void =>
      void this.list().catch((error: unknown) => this.isRetired || route.onListFailed(error));
    this.client = new Client(
      { name: 'longrein', version: '1' },
      {
        // Some legacy servers never answer the probe, which must leave time for their own handshake.
        versionNegotiation: { mode: 'auto', probe: { timeoutMs: 'url' in server ? timeoutMs : timeoutMs / 3 } },
        listChanged: { tools: { autoRefresh: false, debounceMs: 50, onChanged } },
        listMaxPages: MOST_PAGES,
        logger: {},
      },
    );
    this.client.onclose = () => void (this.isRetired = true);
    if ('url' in server) {
      const requestInit = { headers: server.headers };
      const fetch: McpTransport['fetch'] = async (url, init) =>
        rewriteReply(await route.fetch(url, init), addExactCopy);
      this.#transport = new StreamableHTTPClientTransport(new URL(server.url), { fetch, requestInit });
      return;
    }
    const { command, args = [], env, cwd = '' } = server;
    const transport = new StdioClientTransport({
      command,
      args: [...args],
      env,
      cwd: resolve(folder, cwd),
      stderr: 'pipe',
      // With room for the exact copy.
      maxBufferSize: 3 * LARGEST_ANSWER_BYTES,
    });
    addExactCopies(transport, LARGEST_ANSWER_BYTES);
    transport.stderr?.on(
      'data',
      (chunk: Buffer) => (this.#stderr = (this.#stderr + chunk.toString()).slice(-LONGEST_STDERR)),
    );
    this.#transport = transport;
  }

  async list(): Promise<void> {
    const listing = ++this.#listings;
    const { tools } = await this.client.listTools(undefined, { cacheMode: 'bypass', timeout: this.#route.timeoutMs });
    // A slow answer must not replace a newer one.
    if (listing < this.#listings && this.tools.length > 0) return;
    this.tools = tools;
    if (!this.isRetired) this.#route.onListed(tools);
  }

  async use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    this.#calls++;
    try {
      return await work(this.client);
    } finally {
      if (--this.#calls === 0 && this.isRetired) void this.retire();
    }
  }

  /** It closes when its last call has ended: cutting one off would leave its outcome unknown. */
  async retire(): Promise<void> {
    this.isRetired = true;
    if (this.#calls === 0) await (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    if (this.#transport instanceof StreamableHTTPClientTransport) {
      await unlessAborted(this.#transport.terminateSession(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
    }
    await this.client.close().catch(() => {});
  }
}

/** Gives the live connection, and makes one at a time when there is none. */
export class Line {
  readonly #route: McpTransport;
  #connection: Connection | undefined;
  #opening: Promise<Connection> | undefined;
  #isClosed = false;

  constructor(route: McpTransport) {
    this.#route = route;
  }

  async live(): Promise<Connection> {
    if (this.#isClosed) throw new Error('the connection has been closed');
    if (this.#connection && !this.#connection.isRetired) return this.#connection;
    this.#opening ??= Connection.open(this.#route)
      .then((connection) => (this.#connection = connection))
      .finally(() => (this.#opening = undefined));
    return this.#opening;
  }

  /** A connection that still answers is kept, since its session may hold state. */
  async relist(): Promise<void> {
    const old = this.#connection;
    if (old && !old.isRetired) await old.use(() => old.list()).catch(() => old.retire());
    await this.live();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#opening?.catch(() => {});
    await this.#connection?.retire();
  }
}
