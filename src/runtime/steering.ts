// Acting on a run from outside: deciding its waits, cancelling it, resuming it.
import { LongreinError } from '../errors.ts';
import { toStorable } from '../json.ts';
import type { Scope, StoredRun, StoredWait } from '../journal/store.ts';
import { checkUser, type User } from '../security/identity.ts';
import { isGranted } from '../security/permissions.ts';
import { checkArguments } from '../tools/arguments.ts';
import { resultOf } from './call/result.ts';
import type { Courier } from './courier.ts';
import type { Verdict } from './events.ts';
import type { SessionLetter } from './letters.ts';
import type { LimitChanges } from './limits.ts';
import { type Records, runNotFound } from './records.ts';
import { type Decision, hasEnded, type LiveEvent, type Run, type RunStatus, type Wait } from './run.ts';
import type { Services } from './services.ts';
import { identityOf } from './views.ts';
import { Watcher } from './watchers.ts';

const DECIDE = 'waits:decide';
const LIST_WAITS = 'List the open waits with `harness.waits.list()` or `longrein waits`.';

const waitClosed = (id: string): LongreinError =>
  new LongreinError('wait_closed', `The wait ${id} has been decided, withdrawn or has expired.`, LIST_WAITS);

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_decision', problem, hint);

export type Listener = (event: LiveEvent) => void;

export class Steering {
  readonly #services: Services;
  readonly #courier: Courier;
  readonly #records: Records;

  constructor(services: Services, courier: Courier, records: Records) {
    this.#services = services;
    this.#courier = courier;
    this.#records = records;
  }

  async #requireRun(runId: string, scope?: Scope): Promise<StoredRun> {
    const row = await this.#records.findRun(runId, scope);
    if (!row) throw runNotFound(runId);
    return row;
  }

  async #post({ session, keyId }: StoredRun | StoredWait, letter: SessionLetter, closesWait?: string) {
    const key = await this.#services.journal.keyring.keyById(keyId);
    return this.#courier.post(session, key, letter, { closesWait });
  }

  /** Sends a letter and sees the run to its next rest. */
  async #sendAndFollow(
    sessionId: string,
    runId: string,
    send: () => Promise<number>,
    onEvent?: Listener,
  ): Promise<Run> {
    const watcher = new Watcher(onEvent);
    watcher.position = Infinity;
    const unwatch = this.#services.watchers.add(runId, watcher);
    try {
      watcher.position = await send();
      return await this.#courier.follow(sessionId, runId, watcher);
    } finally {
      unwatch();
    }
  }

  async cancel(runId: string, scope?: Scope): Promise<Run> {
    const row = await this.#requireRun(runId, scope);
    if (hasEnded(row.status as RunStatus)) return this.#records.openRun(row);
    return this.#sendAndFollow(row.session, runId, async () => (await this.#post(row, { type: 'cancel', runId })) ?? 0);
  }

  async resume(runId: string, limits: LimitChanges | undefined, scope?: Scope, onEvent?: Listener): Promise<Run> {
    const row = await this.#requireRun(runId, scope);
    if (row.status === 'completed' || row.status === 'cancelled') return this.#records.openRun(row);
    const isOver = hasEnded(row.status as RunStatus);
    if (isOver && (await this.#records.state(row.session))?.run?.task.runId !== runId) {
      const problem = `Run ${runId} cannot go on: a later run has started in its session.`;
      throw new LongreinError('run_superseded', problem, 'Send a new task to the session instead.');
    }
    const send = async () => (isOver || limits ? await this.#post(row, { type: 'resume', runId, limits }) : 0) ?? 0;
    return this.#sendAndFollow(row.session, runId, send, onEvent);
  }

  async decide(waitId: string, decision: Decision, onEvent?: Listener): Promise<Run> {
    const decider =
      'operator' in decision && decision.operator === true && !('user' in decision)
        ? undefined
        : this.#decider(decision);
    const row = await this.#records.findWait(waitId);
    const wait = row && (await this.#records.openWait(row));
    // Another tenant's wait is no different from one that does not exist.
    if (!wait || (decider && decider.tenant !== wait.user.tenant)) {
      throw new LongreinError('wait_not_found', `There is no wait ${waitId}.`, LIST_WAITS);
    }
    if (decider) this.#checkPermissions(decider, wait);
    const expiresAt = wait.kind === 'approval' && wait.expiresAt;
    if (row.status !== 'open' || (expiresAt && Date.parse(expiresAt) <= this.#services.clock.nowMs()))
      throw waitClosed(waitId);
    const verdict = await this.#verdict(row, wait, decision, decider);

    // An unknown outcome that has outlived its run may be holding a later one, and that is the run that goes on.
    const latest = wait.kind === 'unknown-outcome' ? (await this.#records.state(row.session))?.run : undefined;
    const runId = latest && !hasEnded(latest.status) ? latest.task.runId : wait.runId;
    const send = async (): Promise<number> => {
      const position = await this.#post(row, { type: 'decision', waitId, verdict }, waitId);
      if (position === undefined) throw waitClosed(waitId);
      return position;
    };
    if (decision.drive !== false) return this.#sendAndFollow(row.session, runId, send, onEvent);
    await send();
    return this.#records.openRun(await this.#requireRun(runId));
  }

  #decider(decision: Decision): User {
    if ('user' in decision) return checkUser(decision.user);
    throw invalid('The decision does not say who made it.', 'Pass `user`, or `operator: true` from trusted code.');
  }

  #checkPermissions(decider: User, wait: Wait): void {
    const needed = wait.kind === 'approval' && wait.by ? [DECIDE, wait.by] : [DECIDE];
    const missing = needed.find((permission) => !isGranted(this.#services.roles, decider, permission));
    if (!missing) return;
    const hint = `Give one of the user's roles the permission "${missing}" under \`roles\`.`;
    throw new LongreinError('forbidden', `The user "${decider.id}" may not decide this wait.`, hint);
  }

  async #verdict(row: StoredWait, wait: Wait, decision: Decision, decider: User | undefined): Promise<Verdict> {
    const { action, note } = decision;
    if (!wait.actions.includes(action)) {
      throw invalid(
        `A wait of kind ${wait.kind} does not take the action "${action}".`,
        `Use one of: ${wait.actions.join(', ')}.`,
      );
    }
    if (note !== undefined && typeof note !== 'string') throw invalid('`note` is not text.', 'Pass a string.');
    const verdict: Verdict = { action, note, by: decider ? identityOf(decider) : 'operator' };
    if (decision.action === 'resolve') {
      if (!('result' in decision))
        throw invalid('`resolve` needs a `result`.', 'Pass what the call returned, or a line that says what happened.');
      verdict.result = resultOf(decision.result);
    }
    if (decision.action === 'approve' && decision.args !== undefined) {
      verdict.args = toStorable(decision.args);
      await this.#checkEdit(row, wait, verdict.args);
    }
    return verdict;
  }

  /** A wrong edit is the decider's to mend, so it is refused now and leaves the wait open. */
  async #checkEdit(row: StoredWait, wait: Wait, args: unknown): Promise<void> {
    const tool = wait.kind === 'approval' ? this.#services.tools.get(wait.tool) : undefined;
    const user = (await this.#records.state(row.session))?.waits.get(wait.id)?.user;
    if (!user) throw waitClosed(wait.id);
    if (!tool) throw invalid('This wait has no arguments to edit.', 'Decide it without `args`.');
    const checked = await checkArguments(tool, args, { user, session: wait.session });
    if ('problem' in checked)
      throw invalid(`The edited arguments are wrong: ${checked.problem}.`, `Make them fit the schema of ${tool.name}.`);
  }
}
