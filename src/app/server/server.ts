// What all the handlers of one harness share.
import type { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Log } from '../../base/log.ts';
import { TokenBucket } from '../../base/resilience/rate.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { HttpRoute } from '../../kernel/plugin/route.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { Admission } from './admission.ts';
import type { Caller } from './api.ts';
import { Tokens } from './auth/tokens.ts';
import type { AuthSettings, ServerSettings } from './config.ts';
import type { ServerHost, SignedIn } from './host.ts';
import { Notes } from './notes.ts';
import { Feeds } from './streams/feeds.ts';

/** Anybody can send bad tokens, so they must not be able to fill the store. */
const RECORDED_REFUSALS = { count: 60, perMs: 60_000 };
/** OpenAI's clients try three times, for ten minutes each. */
const RETRIES_END_MS = 1_800_000;

export class Server {
  /** Unscoped. A route reads and acts through the `harness` that it is given. */
  readonly host: ServerHost;
  readonly deployment: Deployment;
  readonly auth: AuthSettings;
  readonly settings: ServerSettings;
  readonly routes: readonly HttpRoute[];
  readonly log: Log;
  readonly tokens: Tokens;
  readonly admission: Admission;
  readonly feeds: Feeds;
  /** Guardrails or a hook judge what users say. */
  readonly screensInput: boolean;
  /** By chat, a run whose history was read before it ended. Its stream is owed even if it has ended since. */
  readonly unfinishedChats: Notes;
  /** By digest, the idempotency keys given to chat completions that came without one. */
  readonly completionKeys: Notes;
  /** A token's caller is the same object for as long as the token is trusted. */
  readonly signedIn = new WeakMap<Caller, SignedIn>();
  isDraining = false;
  readonly #refusals: TokenBucket;

  constructor(
    host: ServerHost,
    auth: AuthSettings,
    settings: ServerSettings,
    screensInput: boolean,
    routes: readonly HttpRoute[],
  ) {
    this.routes = routes;
    this.screensInput = screensInput;
    this.host = host;
    this.deployment = host.deployment;
    this.auth = auth;
    this.settings = settings;
    this.log = host.runtime.services.log;
    this.tokens = new Tokens(host, auth, host.revocationsOf(host));
    this.admission = new Admission(host, settings);
    this.feeds = new Feeds(host, this.admission);
    this.unfinishedChats = new Notes(host, 'chat', 60_000);
    this.completionKeys = new Notes(host, 'completion', RETRIES_END_MS);
    this.#refusals = new TokenBucket(RECORDED_REFUSALS, host.journal.clock);
  }

  /** Puts on record what the server itself has refused a user, since their harness has seen nothing of it. */
  async refuse(who: User, action: string, object: string, error: LongreinError): Promise<never> {
    const { runtime } = this.host;
    const entry = { who, action, object, verdict: 'refused', reason: error.code };
    await runtime.operate(() => recordAudit(runtime.services, entry));
    throw error;
  }

  async recordRefusedToken(reason: string): Promise<void> {
    if (this.#refusals.waitMs() > 0) return;
    this.#refusals.reserve();
    const { runtime } = this.host;
    const entry = { who: 'system', action: 'http.sign-in', object: 'a token', verdict: 'refused', reason } as const;
    await runtime.operate(() => recordAudit(runtime.services, entry));
  }
}
