import {
  type CallToolResult,
  type Client,
  CLIENT_CAPABILITIES_META_KEY,
  isInputRequiredResult,
  type RequestOptions,
  type Tool as McpTool,
} from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import { sleep } from '../../../base/clock.ts';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { digestValue } from '../../../base/json.ts';
import { type Duration, toMs } from '../../../base/units.ts';
import { modelFetch } from '../../../models/http.ts';
import { MissingCredential } from '../../outcomes.ts';
import type { CallContext, Effect } from '../../tool.ts';
import { applyProof, type Auth, Authenticator } from '../http/auth.ts';
import { reasonOf } from '../http/network.ts';
import type { OAuth2Config } from '../http/oauth2.ts';
import { blank, keysInPath, secretsAmong } from '../http/secrets.ts';
import type { KindContext, SourcedTool, ToolSource } from '../kind.ts';
import { type Connection, Line } from './connection.ts';
import { discover } from './discovery.ts';
import { type Answers, answersOf, takeUp } from './elicitation.ts';
import { failureOf, hadNoEffect, isStale, statusOf, valueOf } from './outcome.ts';
import { RESOURCE_TOOLS } from './resources.ts';
import type { LocalServer, McpAuth, RemoteServer } from './servers.ts';

export type McpConfig = {
  /**
   * An MCP server, whose tools are imported. A changed list is taken up while running. A result is the structured
   * content, else the text, and media become artifacts. A stdio server is started twice, to learn its protocol.
   */
  mcp: LocalServer | RemoteServer;
  auth?: McpAuth;
  /** With `auth.credential`: how the tools are listed while no user is calling. Without it, anonymously. */
  listAuth?: McpAuth;
  /** Also offers the tools `list_resources` and `read_resource`. */
  resources?: boolean;
  /** Believes the server's hints that a tool is read-only or idempotent. Otherwise every tool is a write. */
  trusted?: boolean;
  /**
   * What an error result says of a write: `unknown`, the default, asks a person, and `failed` tells the model. Even
   * then, one that speaks of a timeout, a lost connection or a 5xx is unknown.
   */
  onError?: 'failed' | 'unknown';
  /** 30 seconds by default. */
  connectTimeout?: Duration;
};

const DEFAULT_CONNECT_MS = 30_000;
const LARGEST_ANSWER_BYTES = 10 * 2 ** 20;
const MOST_ROUNDS = 20;
const ROUND_PAUSE_MS = 250;
const MOST_USERS = 200;
const USER_IDLE_MS = 600_000;

/** The config once its issuers have been discovered. */
type Settled = Omit<McpConfig, 'auth' | 'listAuth'> & { auth?: Auth; listAuth?: Auth };

type Request = (client: Client, options: RequestOptions) => Promise<CallToolResult>;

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

function toolRequest(tool: McpTool, params: Answers & { name: string }, call: CallContext): Request {
  // The client would report a result that misses its schema as wrong parameters, after the call has happened.
  const toolDefinition = { ...tool, outputSchema: undefined };
  return (client, options) => {
    const _meta = {
      'longrein/idempotencyKey': call.idempotencyKey,
      ...(call.traceparent && { traceparent: call.traceparent }),
      // An earlier server would ask in the middle of a call, which cannot wait for a person.
      ...(client.getProtocolEra() === 'modern' && {
        [CLIENT_CAPABILITIES_META_KEY]: { elicitation: { form: {}, url: {} } },
      }),
    };
    return client.callTool({ ...params, _meta }, { ...options, toolDefinition, allowInputRequired: true });
  };
}

class McpSource implements ToolSource {
  tools: SourcedTool[] = [];
  readonly #shared: Access;
  readonly #config: Settled;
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

  constructor(config: Settled, context: KindContext) {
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

  #resourceTool({ request, ...tool }: (typeof RESOURCE_TOOLS)[number]): SourcedTool {
    const execute: SourcedTool['execute'] = async (args, call) => {
      const access = await this.#accessFor(call);
      const result = await this.#send(access, 'read', call, () => (client, options) => request(client, args, options));
      return valueOf(result, () => false, access.secrets(), call.artifacts);
    };
    return { ...tool, effect: 'read', untrusted: true, execute };
  }

  #adopt(listed: McpTool[]): void {
    const digest = digestValue(listed);
    if (digest === this.#listDigest) return;
    this.#listDigest = digest;
    this.tools = listed.map((tool) => this.#toolOf(tool, this.#effectOf(tool)));
    if (this.#config.resources) this.tools.push(...RESOURCE_TOOLS.map((tool) => this.#resourceTool(tool)));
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
    let answers = answersOf(call);
    const access = await this.#accessFor(call);
    const isUnknown = (result: CallToolResult, text: string): boolean =>
      effect !== 'read' && !hadNoEffect(tool.name, result, text, this.#config.onError === 'failed');
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const params = { name: tool.name, arguments: args, ...answers };
      const result = await this.#send(access, effect, call, (connection) =>
        toolRequest(this.#definitionOn(connection, tool, access), params, call),
      );
      if (!isInputRequiredResult(result))
        return valueOf(result, (text) => isUnknown(result, text), access.secrets(), call.artifacts);
      answers = await takeUp(result, call);
      await sleep(this.#context.clock, ROUND_PAUSE_MS, call.signal);
    }
    throw new ToolError(`The MCP server put the call off ${MOST_ROUNDS} times.`);
  }

  #definitionOn(connection: Connection, tool: McpTool, access: Access): McpTool {
    const now = connection.tools.find(({ name }) => name === tool.name);
    if (!now) throw new ToolError(`The MCP server does not offer ${tool.name} now.`);
    // The next try is checked, and if need be approved, against the new definition.
    const hasChanged = access === this.#shared && now !== tool && digestValue(now) !== digestValue(tool);
    if (hasChanged) throw new ToolError(`The MCP server has changed ${tool.name}.`, { retryable: true });
    return now;
  }

  /** A request that was turned away unread is sent once more, on a new connection. */
  #send(
    access: Access,
    effect: Effect,
    call: CallContext,
    prepare: (on: Connection) => Request,
  ): Promise<CallToolResult> {
    const send = (): Promise<CallToolResult> => this.#sendOnce(access, call, prepare);
    return send()
      .catch((error: unknown) => (isStale(error) ? send() : Promise.reject(error)))
      .catch((error: unknown) => Promise.reject(failureOf(error, effect, access.secrets())));
  }

  async #sendOnce(access: Access, call: CallContext, prepare: (on: Connection) => Request): Promise<CallToolResult> {
    const connection = await access.line.live().catch((error: unknown) => {
      this.#askAgainIfRefused((error as Error).cause);
      const message = `${nameOf(this.#config.mcp)} cannot be reached: ${messageOf(error)}`;
      throw new ToolError(blank(message, access.secrets()), { retryable: true });
    });
    const request = prepare(connection);
    const timeout = call.deadlineMs - this.#context.clock.nowMs();
    if (timeout <= 0) throw new ToolError('The MCP server was not ready in time.', { retryable: true });
    try {
      return await connection.use((client) => request(client, { timeout, signal: call.signal }));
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

async function settle(
  auth: McpAuth | undefined,
  server: McpConfig['mcp'],
  context: KindContext,
): Promise<Auth | undefined> {
  const { issuer, ...client } = auth?.oauth2 ?? {};
  if (!issuer || !('url' in server)) return auth as Auth | undefined;
  const { metadata, resource, scope } = await discover(server.url, issuer).catch((error: unknown) => {
    const problem = `${nameOf(server)} did not say where to get a token: ${messageOf(reasonOf(error))}.`;
    throw context.wrong(problem, 'Check its `url` and the `issuer`, or give `tokenUrl` (`token_url` in YAML).');
  });
  const { params, scopes = scope, ...rest } = client as OAuth2Config;
  return { ...auth, oauth2: { ...rest, tokenUrl: metadata.token_endpoint, scopes, params: { resource, ...params } } };
}

export async function openMcp(config: McpConfig, context: KindContext): Promise<ToolSource> {
  const { mcp: server, auth, listAuth } = config;
  if (auth && !('url' in server)) {
    throw context.wrong('an MCP server that is a command takes no `auth`.', 'Pass its secrets in `env`.');
  }
  if (listAuth && (!auth?.credential || listAuth.credential)) {
    throw context.wrong('`listAuth` is a fixed credential beside `auth.credential`.', 'Use `auth` alone.');
  }
  const settled = {
    ...config,
    auth: await settle(auth, server, context),
    listAuth: await settle(listAuth, server, context),
  };
  const source = new McpSource(settled, context);
  await source.relist();
  return source;
}
