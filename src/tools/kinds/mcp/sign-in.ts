// Users connect their own accounts to an MCP server: the authorization code flow, with PKCE.
import { randomUUID } from 'node:crypto';
import type { OAuthClientInformationMixed, OAuthTokens } from '@modelcontextprotocol/client';
import { codeOf, LongreinError, messageOf } from '../../../base/errors.ts';
import type { User } from '../../../base/identity.ts';
import type { Discovered } from './discovery.ts';

export type McpSignInOptions = {
  /** The MCP server. */
  url: string;
  /** Its authorization server. */
  issuer: string;
  /** Your page that calls `finish`. */
  redirectUrl: string;
  /** Without it, a client is registered with the issuer on first use. */
  clientId?: string;
  /** That client's secret, if it has one. */
  clientSecret?: string;
  /** By default, those that the server names. */
  scopes?: readonly string[];
  /** Where tokens are kept, such as your secrets manager. A `Map` will do for a trial. */
  vault: {
    get(key: string): string | null | undefined | Promise<string | null | undefined>;
    set(key: string, value: string): unknown;
    delete(key: string): unknown;
  };
};

type Person = Pick<User, 'id' | 'tenant'>;

export interface McpSignIn {
  /** The address to send the user to. */
  start(user: Person): Promise<string>;
  /** Takes the address at which the user came back. `user` is who is signed in to your app now. */
  finish(user: Person, returnedTo: string | URL): Promise<void>;
  /** For the config's `credentials`: a fresh token, or nothing if the user must sign in. */
  token(user: Person): Promise<string | undefined>;
  /** Drops what is kept for the user. */
  forget(user: Person): Promise<void>;
}

type Begun = { state: string; codeVerifier: string };
type Held = { token: string; refreshToken?: string; renewAtMs: number | null };

const LONGEST_MARGIN_MS = 60_000;

const failed = (problem: string): LongreinError =>
  new LongreinError('mcp_sign_in_failed', `The sign-in failed: ${problem}.`, 'Mend that, and call `start` again.');

class SignIn implements McpSignIn {
  readonly #options: McpSignInOptions;
  /** An issuer may revoke a grant whose refresh token is used twice. */
  readonly #renewals = new Map<string, Promise<string | undefined>>();
  #setup: Promise<Discovered & { clientInformation: OAuthClientInformationMixed }> | undefined;

  constructor(options: McpSignInOptions) {
    this.#options = options;
  }

  #key(what: string, user?: Person): string {
    return JSON.stringify([what, this.#options.url, this.#options.issuer, user?.tenant, user?.id]);
  }

  async #read<Value>(key: string): Promise<Value | undefined> {
    const text = await this.#options.vault.get(key);
    return text ? (JSON.parse(text) as Value) : undefined;
  }

  async #discoverAndRegister() {
    const { url, issuer, clientId, clientSecret, redirectUrl, scopes, vault } = this.#options;
    const { discover, fetchInTime: fetchFn } = await import('./discovery.ts');
    const found = await discover(url, issuer);
    const scope = scopes?.join(' ') ?? found.scope;
    const key = this.#key(`client ${redirectUrl}`);
    let clientInformation = clientId
      ? { client_id: clientId, client_secret: clientSecret }
      : await this.#read<OAuthClientInformationMixed>(key);
    if (!clientInformation) {
      const { registerClient } = await import('@modelcontextprotocol/client');
      const grants = ['authorization_code', 'refresh_token'];
      const clientMetadata = { client_name: 'Longrein', redirect_uris: [redirectUrl], grant_types: grants };
      clientInformation = await registerClient(issuer, { metadata: found.metadata, clientMetadata, fetchFn });
      await vault.set(key, JSON.stringify(clientInformation));
    }
    return { ...found, scope, clientInformation, fetchFn };
  }

  async #prepare() {
    this.#setup ??= this.#discoverAndRegister().catch((error: unknown) => {
      this.#setup = undefined;
      throw failed(messageOf(error));
    });
    return { setup: await this.#setup, sdk: await import('@modelcontextprotocol/client') };
  }

  async #keep(user: Person, { access_token: token, refresh_token: refreshToken, expires_in }: OAuthTokens) {
    const lifeMs = (expires_in ?? 0) * 1000;
    const renewAtMs = lifeMs > 0 ? Date.now() + lifeMs - Math.min(lifeMs / 10, LONGEST_MARGIN_MS) : null;
    await this.#options.vault.set(this.#key('tokens', user), JSON.stringify({ token, refreshToken, renewAtMs }));
    return token;
  }

  async start(user: Person): Promise<string> {
    const { issuer, redirectUrl, vault } = this.#options;
    const { setup, sdk } = await this.#prepare();
    const state = randomUUID();
    const { authorizationUrl, codeVerifier } = await sdk.startAuthorization(issuer, { ...setup, redirectUrl, state });
    await vault.set(this.#key('begun', user), JSON.stringify({ state, codeVerifier }));
    return authorizationUrl.href;
  }

  async finish(user: Person, returnedTo: string | URL): Promise<void> {
    const { issuer, redirectUrl: redirectUri, vault } = this.#options;
    const { state, code, iss, error } = Object.fromEntries(new URL(returnedTo, redirectUri).searchParams);
    const begun = await this.#read<Begun>(this.#key('begun', user));
    if (!begun || begun.state !== state) throw failed('it is not the one that this user last started');
    await vault.delete(this.#key('begun', user));
    if (!code) throw failed(`the issuer answered ${JSON.stringify(error?.slice(0, 100) ?? 'with no code')}`);
    const { setup, sdk } = await this.#prepare();
    const grant = { ...setup, authorizationCode: code, iss, codeVerifier: begun.codeVerifier, redirectUri };
    const tokens = await sdk.exchangeAuthorization(issuer, grant).catch((cause: unknown) => {
      throw failed(messageOf(cause));
    });
    await this.#keep(user, tokens);
  }

  token(user: Person): Promise<string | undefined> {
    const key = this.#key('tokens', user);
    const token = this.#renewals.get(key) ?? this.#freshToken(user, key).finally(() => this.#renewals.delete(key));
    this.#renewals.set(key, token);
    return token;
  }

  async #freshToken(user: Person, key: string): Promise<string | undefined> {
    const held = await this.#read<Held>(key);
    if (!held || Date.now() < (held.renewAtMs ?? Infinity)) return held?.token;
    const { refreshToken } = held;
    if (!refreshToken) return undefined;
    const { setup, sdk } = await this.#prepare();
    try {
      return await this.#keep(user, await sdk.refreshAuthorization(this.#options.issuer, { ...setup, refreshToken }));
    } catch (error) {
      if (codeOf(error) === 'invalid_grant') return undefined;
      throw error;
    }
  }

  async forget(user: Person): Promise<void> {
    for (const what of ['tokens', 'begun']) await this.#options.vault.delete(this.#key(what, user));
  }
}

export const mcpSignIn = (options: McpSignInOptions): McpSignIn => new SignIn(options);
