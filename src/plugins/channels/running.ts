// One channel on one host: it takes the platform's requests, and works through its part of the queue.
import { codeOf, messageOf, readBytes, type SessionReply } from '../../kernel/plugin/public.ts';
import { refresh } from './cards.ts';
import { alert, type Channel, type ChannelHost } from './channel.ts';
import type { ChannelSettings } from './config.ts';
import { handOn, receive, sessionFor } from './inbox.ts';
import { deliver, queueReply } from './outbox.ts';
import type { ChannelStore, Claim } from './store.ts';
import { type Addressee, type Incoming, NotSent, type Sink, type Transport } from './transport.ts';
import { transportFor } from './transports/index.ts';

const LARGEST_BODY_BYTES = 2 ** 20;
const AT_ONCE = 16;
/** Long enough for a look-up and a send, and for a send that timed out to have landed. */
const TIMEOUTS_PER_CLAIM = 3;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 60_000;
const ALERT_AT_TRY = 3;
/** A card learns within this time of what was decided elsewhere. */
const WATCH_MS = 15_000;

export class RunningChannel implements Channel, Sink {
  readonly name: string;
  readonly settings: ChannelSettings;
  readonly host: ChannelHost;
  readonly store: ChannelStore;
  readonly transport: Transport;
  readonly restoredRuns = new Map<string, string>();
  readonly #working = new Map<string, Promise<void>>();
  readonly #auditedAtMs = new Map<string, number>();
  #filling: Promise<void> | undefined;
  #isWorker = false;
  #isWoken = false;
  #pausedUntilMs = 0;

  constructor(name: string, settings: ChannelSettings, host: ChannelHost, store: ChannelStore) {
    this.name = name;
    this.settings = settings;
    this.host = host;
    this.store = store;
    this.transport = transportFor(settings, this);
  }

  get #nowMs(): number {
    return this.host.clock.nowMs();
  }

  async receive(message: Incoming): Promise<void> {
    const reason = await this.host
      .operate(() => receive(this, message))
      .catch((error: unknown) => {
        alert(this, 'channel_down', `a message was not stored, so the platform must repeat it: ${messageOf(error)}`);
        throw error;
      });
    if (reason) await this.refuse(reason);
  }

  /** One record a second for each reason, since anybody can send such requests. */
  async refuse(reason: string): Promise<void> {
    if (this.#nowMs - (this.#auditedAtMs.get(reason) ?? -Infinity) < 1000) return;
    this.#auditedAtMs.set(reason, this.#nowMs);
    const entry = { action: 'channel.receive', object: this.name, verdict: 'refused', reason };
    await this.host.audit({ who: 'system', ...entry });
  }

  undelivered(to: Addressee, reason: string): void {
    const session = sessionFor(this, to);
    alert(this, 'channel_reply_refused', `a post for the session ${session} was not delivered: ${reason}`, session);
  }

  async webhook(request: Request): Promise<Response> {
    const { url, method, headers } = request;
    let body: Uint8Array<ArrayBuffer> | undefined;
    try {
      if (method === 'POST') body = new Uint8Array(await readBytes(request, LARGEST_BODY_BYTES));
    } catch (error) {
      if (codeOf(error) !== 'body_too_large') throw error;
      await this.refuse('too_large');
      return new Response('The body is over 1 MiB.', { status: 413 });
    }
    try {
      const response = await this.transport.webhook?.(new Request(url, { method, headers, body }));
      if (response?.ok === false) await this.refuse([401, 403].includes(response.status) ? 'not_signed' : 'malformed');
      return response ?? new Response(null, { status: 404 });
    } catch (error) {
      if (error instanceof NotSent) alert(this, 'channel_down', `it cannot take messages: ${error.message}`);
      return new Response(null, { status: 503 });
    }
  }

  reply(thread: string, reply: SessionReply): Promise<void> {
    return queueReply(this, thread, reply);
  }

  /** Until this is called the host only adds to the queue, so that the trial of a restore sends nothing. */
  work(): void {
    this.#isWorker = true;
    this.wake();
  }

  wake(): void {
    if (!this.#isWorker) return;
    this.#isWoken = true;
    this.#filling ??= this.#fill()
      .catch((error: unknown) => this.#report(error))
      .finally(() => {
        this.#filling = undefined;
        if (this.#isWoken) this.wake();
      });
  }

  /** Resolves when nothing is in flight. */
  async settled(): Promise<void> {
    while (this.#filling || this.#working.size > 0) await Promise.all([this.#filling, ...this.#working.values()]);
  }

  #report(error: unknown): void {
    if (codeOf(error) !== 'harness_closed') alert(this, 'channel_down', `its queue is held up: ${messageOf(error)}`);
  }

  async #fill(): Promise<void> {
    this.#isWoken = false;
    const room = AT_ONCE - this.#working.size;
    if (room === 0 || this.host.closing.aborted) return;
    for (const row of await this.store.due(this.name, room)) {
      if (this.#working.has(row.id)) continue;
      const working = this.store
        .claim(row, TIMEOUTS_PER_CLAIM * this.settings.timeout)
        .then((claim) => claim && this.#process(claim))
        .then(
          () => this.#working.delete(row.id) && this.wake(),
          (error: unknown) => this.#working.delete(row.id) && this.#report(error),
        );
      this.#working.set(row.id, working as Promise<void>);
    }
  }

  async #process(claim: Claim): Promise<void> {
    const { store } = this;
    const { item } = claim;
    if (item.kind !== 'message' && this.#pausedUntilMs > this.#nowMs)
      return store.postpone(claim, this.#pausedUntilMs - this.#nowMs);
    let messageId: string | undefined;
    try {
      if (item.kind === 'message') await handOn(this, { ...claim, item });
      else if (item.kind !== 'watch') messageId = await deliver(this, claim as Parameters<typeof deliver>[1]);
      else if (await refresh(this, { ...claim, item }))
        return await store.postpone({ ...claim, isUnsure: false }, WATCH_MS);
    } catch (error) {
      return store.postpone(claim, this.#pauseAfter(claim, error));
    }
    await store.finish(claim, messageId);
  }

  #pauseAfter({ tries, isUnsure, item }: Claim, error: unknown): number {
    const known = error instanceof NotSent ? error : undefined;
    const pauseMs = known?.retryAfterMs ?? Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS);
    if (known?.why === 'busy') this.#pausedUntilMs = this.#nowMs + pauseMs;
    else if (tries >= ALERT_AT_TRY) alert(this, 'channel_down', `a ${item.kind} is delayed: ${messageOf(error)}`);
    // A post may still be on its way, and a look-up would miss it.
    return isUnsure && !known && item.kind !== 'message' ? Math.max(pauseMs, 2 * this.settings.timeout) : pauseMs;
  }
}
