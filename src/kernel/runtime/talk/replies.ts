// Delivers what a session says to its user to each subscriber: at least once, and in order.
import { messageOf } from '../../../base/errors.ts';
import { attempt } from '../../../base/resilience/deadline.ts';
import { isDryRun } from '../dry-runs.ts';
import { HOOK_TIMEOUT_MS } from '../hooks.ts';
import type { Services } from '../scope.ts';
import type { Session } from '../session.ts';
import { isoTime } from '../views.ts';
import type { Reply } from './events.ts';

export class ReplySender {
  isSending = false;
  readonly #services: Services;
  readonly #session: Session;
  /** They are tried again by the session's next owner. */
  readonly #failed = new Set<string>();

  constructor(services: Services, session: Session) {
    this.#services = services;
    this.#session = session;
  }

  /** Call it for each event, so that what that says is owed from the same commit. */
  queue(atMs: number): void {
    const { state } = this.#session;
    const { replySubscribers } = this.#services;
    if (state.talk.said.length === 0 || replySubscribers.size === 0) return;
    if (state.run && isDryRun(state.run.task)) return;
    const about = { ...this.#session.label(), at: isoTime(atMs) };
    if (isDryRun(about)) return;
    for (const said of state.talk.said.splice(0))
      this.#session.append({ type: 'reply.queued', reply: { ...said, ...about }, to: [...replySubscribers.keys()] });
  }

  /** What is owed to a subscriber that this process lacks stays for one that has it. */
  #owed(): { reply: Reply; name: string }[] {
    return this.#session.state.talk.undelivered.flatMap(({ reply, to }) =>
      to.filter((name) => this.#services.replySubscribers.has(name)).map((name) => ({ reply, name })),
    );
  }

  get owesAny(): boolean {
    return this.#owed().length > 0;
  }

  #next(): { reply: Reply; name: string } | undefined {
    return this.#owed().find(({ name }) => !this.#failed.has(name));
  }

  get hasWork(): boolean {
    return !this.isSending && this.#next() !== undefined;
  }

  /** Returns at once if it is under way already, since a subscriber may itself be waiting for this session. */
  async send(): Promise<void> {
    if (!this.hasWork) return;
    const session = this.#session;
    this.isSending = true;
    try {
      for (let next = this.#next(); next; next = this.#next()) {
        const { reply, name } = next;
        await session.committed();
        if (await this.#hand(name, reply)) session.append({ type: 'reply.delivered', replyId: reply.id, to: name });
        else this.#failed.add(name);
      }
    } finally {
      this.isSending = false;
      session.wake();
    }
  }

  async #hand(name: string, reply: Reply): Promise<boolean> {
    const { clock, log, middleware, replySubscribers } = this.#services;
    const session = this.#session;
    const shown = reply.by ? reply.text : middleware.show.reduce((so, show) => show(session, so, 'owner'), reply.text);
    const hand = () => replySubscribers.get(name)?.({ ...structuredClone(reply), text: shown }, session.state);
    const outcome = await attempt(hand, clock, HOOK_TIMEOUT_MS);
    if (outcome.ended === 'returned') return true;
    const cause = outcome.ended === 'threw' ? messageOf(outcome.error) : 'it did not return in time';
    const message = `${name} has not taken the reply ${reply.id}, and will be given it again: ${cause}`;
    log({ level: 'error', code: 'reply_undelivered', alert: true, message, runId: reply.runId });
    return false;
  }
}
