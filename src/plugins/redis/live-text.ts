// An answer that is being written, for a reader on any node. The reader asks the session's holder for what it lacks,
// and asks again once it has passed that on. So nothing is sent unless somebody reads, a slow reader gets larger
// pieces and needs no buffer, and a lost message costs only time.
import { attempt } from '../../base/resilience/deadline.ts';
import type { UserKey } from '../../kernel/journal/keyring.ts';
import type { SessionRow } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import type { Answer } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { Watcher } from '../../kernel/runtime/watchers.ts';
import { maskingEvents } from '../masking/events.ts';
import type { Masker } from '../masking/masker.ts';
import type { Redis } from './client/connection.ts';
import type { Piece, Place } from './shared.ts';

type Request = { id: string; reader: string; node: string; place?: Place };
type Draft = { id: string; text: string; isOver: boolean; scope: RunScope; waiting: Map<string, () => void> };

/** A message is the pseudonym of its subject, and then sealed bytes. */
const SUBJECT_CHARS = 32;

export class LiveText {
  readonly #host: Host;
  readonly #redis: Redis;
  readonly #masker: Masker | undefined;
  /** By subject: the answers that are being written here, and the requests that this node has open. */
  readonly #drafts = new Map<string, Draft>();
  readonly #requests = new Map<string, (sealed: Buffer) => void>();

  constructor(host: Host, redis: Redis, masker: Masker | undefined) {
    this.#masker = masker;
    this.#host = host;
    this.#redis = redis;
  }

  /** This node's own. */
  get channel(): string {
    return this.#redis.name('node', this.#host.runtime.leases.holder);
  }

  receive(message: Buffer): void {
    const [subject, sealed] = [message.toString('latin1', 0, SUBJECT_CHARS), message.subarray(SUBJECT_CHARS)];
    this.#requests.get(subject)?.(sealed);
    const draft = this.#drafts.get(subject);
    // The run itself reports a store that is down or a lease that is lost.
    if (draft) this.#serve(draft, subject, sealed).catch(() => {});
  }

  /** Keeps the text that `ask` streams, as the run's listeners get it: after guardrails and masking. */
  async offer(scope: RunScope, ask: () => Promise<Answer>): Promise<Answer> {
    const draft: Draft = { id: randomHex(8), text: '', isOver: false, scope, waiting: new Map() };
    function change(changes: Partial<Draft>): void {
      Object.assign(draft, changes);
      for (const reply of draft.waiting.values()) reply();
      draft.waiting.clear();
    }
    const watcher = new Watcher((event) => {
      if (event.type === 'text.delta') change({ text: draft.text + event.text });
      if (event.type === 'text.reset') change({ id: randomHex(8), text: '' });
    });
    const { runId } = scope.run.task;
    const [subject, unwatch] = [this.#subjectOf(runId), scope.services.watchers.add(runId, watcher)];
    this.#drafts.set(subject, draft);
    try {
      return await ask();
    } finally {
      unwatch();
      if (this.#drafts.get(subject) === draft) this.#drafts.delete(subject);
      change({ isOver: true });
    }
  }

  async #serve(draft: Draft, subject: string, sealed: Buffer): Promise<void> {
    const { session, services, run } = draft.scope;
    const key = await services.journal.keyring.keyOfOwner(services.addresses.owner(run.task.user));
    const opened = key.tryUnseal(`live/${subject}`, sealed);
    if (!opened) return;
    const { id, reader, node, place } = JSON.parse(opened.toString()) as Request;
    // A tool's result is committed while the model writes, and the reader must have it first.
    await session.committed();
    const from = (): number => (place?.draft === draft.id ? place.chars : 0);
    const reply = (): void => {
      const fresh = draft.text.slice(from());
      const text = this.#masker?.showPlaceholders(fresh, maskingEvents.of(session.state)) ?? fresh;
      const piece: Piece = { seq: session.writer.head.seq, place: { draft: draft.id, chars: draft.text.length } };
      this.#send(node, id, key, draft.isOver ? piece : { ...piece, text });
    };
    if (draft.isOver || draft.text.length > from()) reply();
    else draft.waiting.set(reader, reply);
  }

  /** The text after `place`, as the run's own user sees it, or nothing if none comes within `patienceMs`. */
  async read(row: SessionRow, runId: string, asked: Pick<Request, 'reader' | 'place'>, patienceMs: number) {
    const { keyring, clock } = this.#host.journal;
    const [id, key] = [randomHex(SUBJECT_CHARS / 2), await keyring.keyById(row.keyId)];
    const reply = Promise.withResolvers<Piece>();
    this.#requests.set(id, (sealed) => {
      const opened = key.tryUnseal(`live/${id}`, sealed);
      if (opened) reply.resolve(JSON.parse(opened.toString()) as Piece);
    });
    const holder = this.#redis.name('node', row.holder ?? undefined);
    this.#send(holder, this.#subjectOf(runId), key, { ...asked, id, node: this.channel });
    const outcome = await attempt(() => reply.promise, clock, patienceMs);
    this.#requests.delete(id);
    return outcome.ended === 'returned' ? outcome.value : undefined;
  }

  #subjectOf(runId: string): string {
    return this.#host.journal.keyring.pseudonym('live', runId);
  }

  #send(channel: string, subject: string, key: UserKey, content: Request | Piece): void {
    const message = () => Buffer.concat([Buffer.from(subject), key.seal(`live/${subject}`, JSON.stringify(content))]);
    void this.#redis.ask((client) => client.publish(channel, message()));
  }
}
