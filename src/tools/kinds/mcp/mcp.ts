import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { digestValue } from '../../../base/json.ts';
import { type Duration, toMs } from '../../../base/units.ts';
import { modelFetch } from '../../../models/http.ts';
import { MissingCredential } from '../../outcomes.ts';
import type { CallContext, Effect } from '../../tool.ts';
import { applyProof, type Auth, Authenticator } from '../http/auth.ts';
import { blank, keysInPath, secretsAmong } from '../http/secrets.ts';
import type { KindContext, SourcedTool, ToolSource } from '../kind.ts';
import { Line } from './connection.ts';
import { failureOf, hadNoEffect, isStale, statusOf, valueOf } from './outcome.ts';
import type { LocalServer, RemoteServer } from './servers.ts';

export type McpConfig = {
  /** An MCP server, whose tools are imported. */
  mcp: LocalServer | RemoteServer;
  auth?: Auth;
  /** With `auth.credential`: how the tools are listed while no user is calling. Without it, anonymously. */
  listAuth?: Auth;
  /** Believes the server's hints that a tool is read-only or idempotent. Otherwise every tool is a write. */
  trusted?: boolean;
  /** What an error result says of a write: `unknown`, the default, asks a person, and `failed` tells the model. */
  onError?: 'failed' | 'unknown';
  /** 30 seconds by default. */
  connectTimeout?: Duration;
};

const DEFAULT_CONNECT_MS = 30_000;
const LARGEST_ANSWER_BYTES = 10 * 2 ** 20;
const MOST_USERS = 200;
const USER_IDLE_MS = 600_000;

/** A line, and the secrets that were last sent on it. */
type Access = { line: Line; secrets(): string[] };

/** The client would hold an endless answer in memory. On stdio it has a cap of its own. */
function capped(response: Response): Response {
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > LARGEST_ANSWER_BYTES) throw new Error('its answer is over 10 MB');
      controller.enqueue(chunk);
    },
  });
  return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
}

class McpSource implements ToolSource {
  tools: SourcedTool[] = [];
  readonly #shared: Access;
  readonly #config: McpConfig;
  readonly #context: KindContext;
  readonly #listeners: ((tools: readonly SourcedTool[]) => void)[] = [];
  /** A session on the server may hold state, so users with tokens of their own never share one. */
  readonly #byUser = new LRUCache<string, Access>({
    max: MOST_USERS,
    ttl: USER_IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ line }) => void line.close(),
  });
  #listDigest = '';

  constructor(config: McpConfig, context: KindContext) {
    [this.#config, this.#context] = [config, context];
    this.#shared = this.#connect(config.listAuth ?? config.auth, (tools) => this.#adopt(tools));
  }

  #connect(auth: Auth | undefined, onListed: (tools: McpTool[]) => void): Access {
    const { mcp: server, connectTimeout } = this.#config;
    const { folder, clock, log } = this.#context;
    const authenticator = new Authenticator(auth, clock);
    const given =
      'url' in server
        ? [...new URL(server.url).searchParams, ...Object.entries(server.headers ?? {})]
        : Object.entries(server.env ?? {});
    const fixed = [...secretsAmong(given), ...('url' in server ? keysInPath(new URL(server.url).pathname) : [])];
    let sent: string[] = [];
    const secrets = (): string[] => [...fixed, ...sent];

    async function fetchWithProof(url: string | URL, init?: RequestInit, mayRenew = true): Promise<Response> {
      const proof = await authenticator.prove();
      sent = proof.secrets;
      const proven = applyProof(proof, new URL(url), new Headers(init?.headers));
      const response = await modelFetch(proven.url, { ...init, headers: proven.headers });
      if (response.status !== 401 || !mayRenew || !authenticator.renew(proof)) return capped(response);
      await response.body?.cancel();
      return fetchWithProof(url, init, false);
    }
    function onListFailed(error: unknown): void {
      const message = `${nameOf(server)} changed its tools and did not list them, so the last list stays: ${messageOf(error)}`;
      log({ level: 'warn', code: 'mcp_list_failed', message: blank(message, secrets()) });
    }
    const timeoutMs = toMs(connectTimeout) ?? DEFAULT_CONNECT_MS;
    return { secrets, line: new Line({ server, folder, timeoutMs, fetch: fetchWithProof, onListed, onListFailed }) };
  }

  #effectOf({ annotations }: McpTool): Effect {
    if (!this.#config.trusted) return 'write';
    return annotations?.readOnlyHint ? 'read' : annotations?.idempotentHint ? 'idempotent' : 'write';
  }

  #toolOf(tool: McpTool, effect: Effect): SourcedTool {
    return {
      name: tool.name,
      description: tool.description ?? tool.title ?? '',
      inputSchema: tool.inputSchema,
      effect,
      // The specification's default is true.
      ...(tool.annotations?.openWorldHint !== false && { untrusted: true, outgoing: effect !== 'read' }),
      execute: (args, call) => this.#call(tool, effect, args, call),
      withEffect: (given) => this.#toolOf(tool, given),
    };
  }

  #adopt(listed: McpTool[]): void {
    const digest = digestValue(listed);
    if (digest === this.#listDigest) return;
    this.#listDigest = digest;
    this.tools = listed.map((tool) => this.#toolOf(tool, this.#effectOf(tool)));
    for (const listener of this.#listeners) listener(this.tools);
  }

  async #accessFor(call: CallContext): Promise<Access> {
    const { credential, apiKey } = this.#config.auth ?? {};
    if (!credential) return this.#shared;
    const bearer = await call.credential(credential);
    const key = digestValue([call.user.tenant, call.user.id, bearer]);
    const access = this.#byUser.get(key) ?? this.#connect({ bearer, apiKey }, () => {});
    this.#byUser.set(key, access);
    return access;
  }

  async #call(tool: McpTool, effect: Effect, args: Record<string, unknown>, call: CallContext): Promise<unknown> {
    const access = await this.#accessFor(call);
    const result = await this.#send(access, tool, args, call)
      .catch((error: unknown) => (isStale(error) ? this.#send(access, tool, args, call) : Promise.reject(error)))
      .catch((error: unknown) => Promise.reject(failureOf(error, effect, access.secrets())));
    const isUnknown = (text: string): boolean =>
      effect !== 'read' && !hadNoEffect(tool.name, result, text, this.#config.onError === 'failed');
    return valueOf(result, isUnknown, access.secrets(), call.artifacts);
  }

  async #send(
    access: Access,
    tool: McpTool,
    args: Record<string, unknown>,
    call: CallContext,
  ): Promise<CallToolResult> {
    const connection = await access.line.live().catch((error: unknown) => {
      this.#askAgainIfRefused((error as Error).cause);
      const message = `${nameOf(this.#config.mcp)} cannot be reached: ${messageOf(error)}`;
      throw new ToolError(blank(message, access.secrets()), { retryable: true });
    });
    const now = connection.tools.find(({ name }) => name === tool.name);
    if (!now) throw new ToolError(`The MCP server does not offer ${tool.name} now.`);
    // The next try is checked, and if need be approved, against the new definition.
    const hasChanged = access === this.#shared && now !== tool && digestValue(now) !== digestValue(tool);
    if (hasChanged) throw new ToolError(`The MCP server has changed ${tool.name}.`, { retryable: true });

    const params = {
      name: tool.name,
      arguments: args,
      _meta: {
        'longrein/idempotencyKey': call.idempotencyKey,
        ...(call.traceparent && { traceparent: call.traceparent }),
      },
    };
    // The client would report a result that misses its schema as wrong parameters, after the call has happened.
    const toolDefinition = { ...now, outputSchema: undefined };
    const timeout = call.deadlineMs - this.#context.clock.nowMs();
    if (timeout <= 0) throw new ToolError('The MCP server was not ready in time.', { retryable: true });
    try {
      return await connection.use((client) =>
        client.callTool(params, { toolDefinition, timeout, signal: call.signal }),
      );
    } catch (error) {
      this.#askAgainIfRefused(error);
      if (isStale(error)) void connection.retire();
      throw error;
    }
  }

  /** The user's token has expired or been revoked, which only the user can mend. */
  #askAgainIfRefused(error: unknown): void {
    const credential = this.#config.auth?.credential;
    if (credential && statusOf(error) === 401) throw new MissingCredential(credential);
  }

  async relist(): Promise<void> {
    const { mcp: server } = this.#config;
    await this.#shared.line.relist().catch((error: unknown) => {
      const problem = blank(`${nameOf(server)} did not list its tools: ${messageOf(error)}`, this.#shared.secrets());
      const hint =
        'url' in server ? 'Check that it runs, its `url` and its `auth`.' : 'Run its command by hand to see why.';
      throw this.#context.wrong(problem, hint);
    });
  }

  onChange(listener: (tools: readonly SourcedTool[]) => void): void {
    this.#listeners.push(listener);
  }

  async close(): Promise<void> {
    await Promise.all([this.#shared, ...this.#byUser.values()].map(({ line }) => line.close()));
    this.#byUser.clear();
  }
}

const nameOf = (server: McpConfig['mcp']): string =>
  `The MCP server ${'url' in server ? `at ${new URL(server.url).origin}` : `"${server.command}"`}`;

export async function openMcp(config: McpConfig, context: KindContext): Promise<ToolSource> {
  const { mcp: server, auth, listAuth } = config;
  if (auth && !('url' in server)) {
    throw context.wrong('an MCP server that is a command takes no `auth`.', 'Pass its secrets in `env`.');
  }
  if (listAuth && (!auth?.credential || listAuth.credential)) {
    throw context.wrong('`listAuth` is a fixed credential beside `auth.credential`.', 'Use `auth` alone.');
  }
  const source = new McpSource(config, context);
  await source.relist();
  return source;
}
