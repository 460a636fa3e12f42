// A history in which customers write, withdraw and cancel, and staff decide and take over, each at any moment.
import type { JournalEvent } from '../../src/kernel/runtime/events.ts';
import type { Run } from '../../src/kernel/runtime/run.ts';
import { findCall, type SessionState } from '../../src/kernel/runtime/state.ts';
import { checkApprovals, checkConversation } from './desk-checks.ts';
import { DESK_TOOLS, deskFor, DeskLog, type Letter } from './desk.ts';
import { History } from './history.ts';
import type { SimulatedNode } from './node.ts';
import { TIMEOUT_MS } from './world.ts';

const STAFF = ['sam', 'sue'].map((id) => ({ id, roles: ['staff'] }));
const REFUSALS = /^(already_approved|wait_changed|session_held|session_not_held|session_not_found)$/;

export class Chat {
  readonly session: string;
  readonly user: { id: string };
  /** By run, the messages that the store has acknowledged. */
  readonly letters = new Map<string, Letter>();
  /** The runs that the customer has tried to cancel. */
  readonly cancelled = new Set<string>();
  hasInterrupted = false;
  /** The ids of what staff were told they had said. */
  readonly said: string[] = [];

  constructor(id: string) {
    this.session = `chat-${id}`;
    this.user = { id };
  }
}

export class DeskHistory extends History {
  readonly log = new DeskLog();
  #written = 0;
  #isBusy = true;

  programFor(node: SimulatedNode) {
    return deskFor(this.world, node, this.log);
  }

  expects(error) {
    return super.expects(error) || REFUSALS.test(error.code);
  }

  #pause() {
    return this.world.clock.sleep(this.world.between(0, this.world.pick([50, 1000, 4000])));
  }

  #newLetter(): Letter {
    const { world } = this;
    const id = `m${++this.#written}`;
    const wishes: Letter['wishes'] = Array.from({ length: world.pick([0, 1, 1, 2, 3]) }, (_, number) => ({
      name: world.pick(Object.keys(DESK_TOOLS)),
      args: { op: `${id}/${number}` },
    }));
    if (world.chance(0.08)) wishes.push({ name: 'transfer_to_person', args: { reason: id } });
    const risky = world.chance(0.2) ? world.pick(['input', 'answer'] as const) : undefined;
    return { id, wishes, withdraws: world.chance(0.2), risky };
  }

  /** Sends a message again under its key until it is acknowledged. */
  async #write(chat: Chat, letter: Letter, whenBusy: string) {
    const { session, user } = chat;
    const task = { session, user, whenBusy, input: JSON.stringify(letter), idempotencyKey: letter.id };
    chat.hasInterrupted ||= whenBusy === 'interrupt';
    let run: Run | undefined;
    if (this.world.chance(0.7)) void this.ask((harness) => harness.execute(task));
    while (!run) run = await this.ask((harness) => harness.submit(task));
    chat.letters.set(run.id, letter);
  }

  async #withdraw({ user }: Chat) {
    const waits = await this.read((harness) => this.inbox(harness));
    const wait = this.world.pick(waits.filter((each) => each.user.id === user.id && each.kind === 'approval'));
    if (!wait) return;
    await this.#pause();
    if (!(await this.ask((harness) => harness.decide(wait.id, { action: 'withdraw', user })))) return;
    this.world.check(!this.world.happened(wait.args.op), `${wait.args.op} was withdrawn after it ran`);
    this.log.withdrawn.add(wait.args.op);
    this.world.saw("a customer's withdrawal");
  }

  /** Once the cancel has returned, none of the approvals that the run had asked for may still run. */
  async #cancel(chat: Chat) {
    const runId = this.world.pick([...chat.letters.keys()]);
    const { waits } = await this.read((harness) => harness.runs.get(runId));
    chat.cancelled.add(runId);
    if (!(await this.ask((harness) => harness.as(chat.user).cancel(runId)))) return;
    for (const { id } of waits.filter((wait) => wait.kind === 'approval' && wait.runId === runId)) {
      const { closed, args } = await this.read((harness) => harness.waits.get(id));
      this.world.check(closed, `the approval of ${args.op} outlived a cancel`);
      this.world.saw('a cancelled approval');
    }
  }

  async #customer(chat: Chat) {
    const { world } = this;
    const errands: Promise<void>[] = [];
    for (let left = world.between(2, 6); left > 0; left--) {
      const whenBusy = world.chance(0.05) ? 'interrupt' : world.pick(['join', 'join', 'queue']);
      await this.#write(chat, this.#newLetter(), whenBusy);
      await this.#pause();
      if (world.chance(0.2)) errands.push(this.#withdraw(chat));
      if (world.chance(0.12)) errands.push(this.#cancel(chat));
    }
    await Promise.all(errands);
  }

  async decide(wait) {
    const { world } = this;
    const user = world.pick(STAFF);
    if (wait.kind === 'transfer') return;
    let decision: object = { action: world.chance(0.85) ? 'approve' : 'deny' };
    if (wait.kind === 'unknown-outcome') {
      await world.clock.sleep(TIMEOUT_MS);
      // A call that was called off cannot be tried again.
      const action = world.happened(wait.args.op) ? 'resolve' : wait.actions.includes('retry') ? 'retry' : 'deny';
      decision = { action, ...(action === 'resolve' && { result: 'done' }) };
      world.decided.add(`${action} ${wait.args.op}`);
    }
    world.saw(`a wait for ${wait.kind}`);
    const drive = world.chance(0.2) ? false : undefined;
    await this.ask((harness) => harness.decide(wait.id, { ...decision, user, drive }));
  }

  async #approver() {
    while (this.#isBusy) {
      const wait = this.world.pick(await this.read((harness) => this.inbox(harness)));
      await this.#pause();
      await (wait ? this.decide(wait) : this.work());
    }
  }

  async #takeOver(chat: Chat) {
    const { world } = this;
    const { session, user } = chat;
    const by = world.pick(STAFF);
    await world.clock.sleep(world.between(0, 6000));
    await this.ask((harness) => harness.sessions.hold(session, { user, by }));
    for (let left = world.between(0, 2); left > 0; left--) {
      await this.#pause();
      await this.ask(async ({ sessions }) => {
        chat.said.push((await sessions.say(session, { user, by, text: 'Let me look.' })).id);
      });
    }
    await this.#pause();
    await this.ask((harness) => harness.sessions.release(session, { user, by }));
  }

  async #startCasework({ session, user }: Chat) {
    const { world } = this;
    await world.clock.sleep(world.between(0, 6000));
    const input = { op: `case of ${user.id}`, sleepMs: world.between(100, 5000) };
    await this.ask((harness) => harness.submit({ session, user, workflow: 'casework', input }));
  }

  /** A call that has its yes runs while the other waits are still open, and only an unknown outcome holds it. */
  async #checkNoneIsHeldUp(chats: Chat[]) {
    this.world.faultsLeft = 0;
    await this.world.clock.sleep(36_000);
    await this.work();
    const open = await this.read((harness) => harness.waits.list());
    const isInDoubt = ({ session }) => open.some((wait) => wait.session === session && wait.kind === 'unknown-outcome');
    for (const chat of chats.filter((each) => !isInDoubt(each))) await checkApprovals(this, chat, 'is held up');
  }

  async play() {
    const { world } = this;
    const chats = ['ann', 'bob'].slice(0, world.pick([1, 1, 2])).map((id) => new Chat(id));
    const approvers = [this.#approver(), world.chance(0.5) && this.#approver()];
    const takeovers = [0.6, 0.2].map((share) => world.chance(share) && this.#takeOver(world.pick(chats)));
    const casework = world.chance(0.35) && this.#startCasework(world.pick(chats));
    await Promise.all([...chats.map((chat) => this.#customer(chat)), ...takeovers, casework]);
    await world.clock.sleep(world.between(0, 3000));
    this.#isBusy = false;
    await Promise.all(approvers);
    await this.#checkNoneIsHeldUp(chats);

    for (const { session, user } of chats)
      await this.ask((harness) => harness.sessions.release(session, { user, by: STAFF[0] }));
    await this.comeToRest();
    // A reply that failed is sent again after a minute.
    await world.clock.sleep(61_000);
    await this.work();
    for (const chat of chats) {
      await checkApprovals(this, chat, 'never ran');
      await checkConversation(this, chat);
    }
  }

  checkEvent(state: SessionState, event: JournalEvent) {
    if (event.type === 'run.setAside') this.world.saw('a run that was set aside');
    if (event.type === 'run.recalled') this.world.saw('a run that was recalled');
    if (event.type === 'wait.closed' && event.goesOn) this.world.saw('another try in a later run');
    if (!state.talk.hold || state.run?.task.kind === 'workflow') return;
    this.world.check(event.type !== 'model.answered', 'the agent answered in a held session');
    if (event.type !== 'tool.started' || event.effect === 'read') return;
    const { approved, attempts } = findCall(state, event.callId)!;
    this.world.check(approved || attempts > 0, 'the agent began a write in a held session');
  }

  checkEffects() {
    for (const [op, count] of this.world.effects) this.world.check(count === 1, `${op} took effect ${count} times`);
  }
}
