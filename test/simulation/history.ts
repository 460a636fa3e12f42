// One seeded history: clients and a truthful person against two racing processes, then the checks.
import { isDeepStrictEqual } from 'node:util';
import { PLUGINS } from '../../src/app/wiring.ts';
import { findPairingFault } from '../../src/base/messages/message.ts';
import { Journal } from '../../src/kernel/journal/journal.ts';
import { Keyring } from '../../src/kernel/journal/keyring.ts';
import { verifyChains } from '../../src/kernel/journal/verify.ts';
import type { JournalEvent } from '../../src/kernel/runtime/events.ts';
import { SessionFolder } from '../../src/kernel/runtime/fold/folder.ts';
import { Records } from '../../src/kernel/runtime/records.ts';
import { hasEnded, type Run } from '../../src/kernel/runtime/run.ts';
import type { SessionState } from '../../src/kernel/runtime/state.ts';
import { type Errand, itemsOf, newErrand } from './errand.ts';
import { ERASURE_ERRORS, Leaver, LEAVER } from './leaver.ts';
import { MASTER_KEY, SimulatedNode } from './node.ts';
import { programFor } from './program.ts';
import { undoOf, type WorkflowInput } from './workflow.ts';
import { TIMEOUT_MS, World } from './world.ts';

const folder = new SessionFolder(Object.values(PLUGINS).flatMap(({ events }) => events ?? []));

const LONGEST_HISTORY_MS = 1_800_000;
/** Many sabotaged histories never end, and what they did wrong shows early. */
const LONGEST_SABOTAGED_MS = 120_000;
const EXPECTED_ERRORS = new Set(['store_unavailable', 'wait_closed', 'invalid_decision', 'harness_closed']);
const IMPOSSIBLE_ENDINGS = new Set(['unexpected_error', 'workflow_changed', 'invalid_step']);

export class History {
  readonly world: World;
  readonly nodes: Promise<SimulatedNode>[] = [];
  /** What callers have been told. */
  readonly told: Run[] = [];
  readonly errands: Errand[] = [];
  readonly leaver = new Leaver(this);
  isOver = false;

  constructor(world: World) {
    this.world = world;
    world.callBack = (token, answer) => void this.callBack(token, answer);
  }

  programFor(node: SimulatedNode): object {
    return programFor(this.world, node);
  }

  expects({ code }) {
    return EXPECTED_ERRORS.has(code) || (this.leaver.isLeaving && ERASURE_ERRORS.has(code));
  }

  /** Asks one of two processes, and starts a new one in the place of one that has died. */
  async ask(request: (harness) => Promise<Run>): Promise<Run | undefined> {
    const { world } = this;
    const index = world.between(0, 1);
    if ((await this.nodes[index])?.isDead !== false) {
      const fresh = new SimulatedNode(world);
      this.nodes[index] = fresh.start(this.programFor(fresh));
    }
    const node = await this.nodes[index];
    await Promise.race([node.running(), node.death.promise]);
    if (node.isDead) return undefined;
    try {
      const run = await Promise.race([request(node.harness), node.death.promise]);
      if (run && run.user?.id !== LEAVER.id) this.told.push(run);
      return run;
    } catch (error) {
      world.check(this.expects(error), `a caller got ${error.stack}`);
      return undefined;
    }
  }

  /** Asks until a process has answered. */
  async read(request) {
    let answer;
    while (!answer) await this.ask(async (harness) => void (answer = await request(harness)));
    return answer;
  }

  /** The other system sends a callback until it is acknowledged, and now and then once more. */
  async callBack(token: string, answer: object) {
    const { world } = this;
    for (let isTaken = false; !this.isOver && (!isTaken || world.chance(0.3));) {
      await this.ask(async (harness) => {
        const { accepted } = await harness.callback(token, answer).catch((error) => {
          if (!this.leaver.isLeaving || error.code !== 'invalid_token') throw error;
          return {};
        });
        world.saw(accepted ? 'a callback' : 'a needless callback');
        isTaken = true;
      });
      await world.clock.sleep(world.between(100, 6000));
    }
  }

  /** Timers and deadlines are left to a worker, which finds them only if their wake-up was stored. */
  work() {
    return this.ask((harness) => harness.work({ until: 'idle' }));
  }

  /** The open waits. The store breaks ties by ids, which are random, so a seed would not replay in its order. */
  async inbox(harness) {
    const placeOf = ({ createdAt, session, kind, callId }) => `${createdAt} ${session} ${kind} ${callId}`;
    return (await harness.waits.list()).toSorted((a, b) => placeOf(b).localeCompare(placeOf(a)));
  }

  /** A person who looks at the other system once the call's deadline has passed. */
  async decide(wait) {
    const { world } = this;
    const op = wait.args?.op ?? wait.tool;
    await world.clock.sleep(wait.kind === 'unknown-outcome' ? TIMEOUT_MS : world.between(0, 500));
    let decision = { action: world.pick(wait.actions.filter((action) => action !== 'resolve')) };
    if (wait.kind === 'unknown-outcome' && world.happened(op)) decision = { action: 'resolve', result: `did ${op}` };
    if (wait.message.includes('may have made changes')) decision = { action: 'deny' };
    world.decided.add(`${decision.action} ${op}`);
    world.saw(wait.session.includes('/') ? "a child's wait" : `a wait for ${wait.kind}`);
    await this.ask((harness) =>
      harness.decide(wait.id, { ...decision, operator: true, drive: world.chance(0.2) ? false : undefined }),
    );
  }

  /** Sends one task again and again under its key, until it has ended and left no wait. */
  async client(task) {
    const { world } = this;
    await world.clock.sleep(world.between(0, 3000));
    if (world.chance(0.2)) await this.ask((harness) => harness.submit(task));
    for (;;) {
      const run = await this.ask((harness) => harness.execute(task));
      if (run && hasEnded(run.status) && run.waits.length === 0) return;
      await this.nudge(run);
    }
  }

  async nudge(run: Run | undefined) {
    const { world } = this;
    const forPerson = run?.waits.filter(({ kind }) => kind !== 'timer' && kind !== 'callback') ?? [];
    if (run && world.chance(0.03)) await this.ask((harness) => harness.cancel(run.id));
    else if (forPerson.length > 0) await this.decide(world.pick(forPerson));
    else await world.clock.sleep(world.between(100, 6000)).then(() => this.work());
  }

  /** Cancels a run or closes a process, at any moment. */
  async meddle() {
    const { world } = this;
    await world.clock.sleep(world.between(0, 8000));
    const node = await this.nodes[world.between(0, 1)];
    if (world.chance(0.5)) return void node?.harness.close().then(() => node.kill());
    const [row] = await world.store.listRuns({ limit: 1 });
    if (row) await this.ask((harness) => harness.cancel(row.id));
  }

  newTask(number: number) {
    const { world } = this;
    const doer = world.pick(['workflow', 'agent']);
    const errand = newErrand(world, `op${number}`, doer);
    const shared = { session: world.pick(['a', 'a', 'b']), idempotencyKey: `task${number}` };
    this.errands.push(errand);
    if (doer === 'agent') return { ...shared, agent: 'agent', input: errand };
    const notBeforeMs = world.clock.nowMs() + world.pick([0, 0, 10_000]);
    const input: WorkflowInput = { errand, throws: world.chance(0.4), notBeforeMs };
    return { ...shared, workflow: 'errand', input, at: new Date(notBeforeMs) };
  }

  async play() {
    const { world } = this;
    const tasks = Array.from({ length: world.between(1, 3) }, (_, number) => this.newTask(number));
    // A task may have two senders at once, as when a client times out and sends again.
    const clients = tasks.flatMap((task) => Array.from({ length: world.between(1, 2) }, () => this.client(task)));
    if (world.has.erasure) clients.push(this.leaver.play(this.newTask(tasks.length)));
    await Promise.all([...clients, world.chance(0.3) ? this.meddle() : undefined]);
    await this.comeToRest();
  }

  /** Frozen owners wake and late results come in, which must change nothing that was told. */
  async comeToRest() {
    const { world } = this;
    world.faultsLeft = 0;
    // A pending call goes on in a run that no client follows, so staff work through their inbox.
    for (let round = 0, waits = [{}]; round < 50 && waits.length > 0; round++) {
      await world.clock.sleep(round === 0 ? 36_000 : 6000);
      await this.work();
      await this.ask(async (harness) => void (waits = await this.inbox(harness)));
      for (const wait of waits.filter(({ kind }) => kind && kind !== 'timer' && kind !== 'callback'))
        await this.decide(wait);
    }
    this.isOver = true;
    await this.work();
    await this.work();
  }

  checkEffects() {
    const { world } = this;
    for (const [op, count] of world.effects) world.check(count === 1, `${op} took effect ${count} times`);
    for (const op of world.saidNotToHappen)
      world.check(!world.happened(op), `${op} was said to have failed, and happened`);
    for (const { name, op } of this.errands.flatMap(itemsOf)) {
      const isAllowed = name !== 'approvedPay' || world.decided.has(`approve ${op}`);
      world.check(isAllowed || !world.happened(op), `${op} ran unapproved`);
      world.check(world.happened(op) || !world.happened(undoOf(op)), `${op} was undone, and never done`);
    }
    for (const { input, error, status } of this.told.filter(
      (run) => run.workflow && /failed|cancelled/.test(run.status),
    )) {
      for (const { op } of itemsOf(input.errand).filter((item) => item.undoable && world.happened(item.op))) {
        const isOwnedUp = error.message.split('Not undone')[1]?.includes(`"${op}`);
        world.check(
          isOwnedUp || world.happened(undoOf(op)),
          `${op} was left done by a run that was ${status}: ${error.message}`,
        );
        world.saw(`a compensation in a ${status} run`);
      }
    }
  }

  /** Sees each stored event, with its session as it stood before. */
  checkEvent(_state: SessionState, _event: JournalEvent) {}

  /** `open` holds the early reads that no `tool.started` has taken up. */
  checkEarlyReads(open: Set<string>, event: JournalEvent) {
    const { world } = this;
    if (event.type === 'tool.startedEarly') {
      world.check(event.tool === 'look', `${event.tool} started early`);
      world.check(!open.has(event.callId), 'two early reads have one id');
      open.add(event.callId);
    } else if (event.type === 'tool.started' && event.earlyAtMs !== undefined) {
      world.check(open.delete(event.callId), 'a read ran early with no start on record');
      world.saw('an early read');
    } else if (event.type === 'run.ended' && open.size > 0) world.saw('a dropped early read');
  }

  async check() {
    const { world } = this;
    const journal = new Journal(world.store, await Keyring.open(world.store, MASTER_KEY), world.clock, 1);
    this.checkEffects();
    await this.leaver.check();
    const { ok, problems } = await verifyChains(journal);
    if (!ok) return world.check(false, `the chain does not verify: ${problems[0].message}`);

    const records = new Records(journal, folder, (_state, value) => value);
    for (const run of this.told) {
      const row = await records.findRun(run.id);
      const stored = row && (await records.openRun(row));
      const isKept = stored && (!hasEnded(run.status) || (stored.status === run.status && stored.text === run.text));
      world.check(isKept, `a caller was told "${run.status}", and the store says "${stored?.status}"`);
    }
    for (const row of await world.store.listRuns({ limit: 1000 })) {
      const { status, error, parentRunId } = await records.openRun(row);
      world.check(hasEnded(status), `a ${parentRunId ? 'child' : 'run'} was left ${status}`);
      world.check(!IMPOSSIBLE_ENDINGS.has(error?.code), `a run ended with ${error?.code}: ${error?.message}`);
      if (parentRunId) world.saw(`a ${status} child`);
    }
    for (const row of await world.store.scanSessions('', 1000)) {
      if (row.owner === this.leaver.owner) continue;
      const whole = folder.initial();
      const early = new Set<string>();
      await journal.read(row, 0, (events) => {
        for (const event of events) {
          this.checkEarlyReads(early, event);
          this.checkEvent(whole, event);
          folder.fold(whole, event);
        }
      });
      const { state } = await journal.load(row, folder);
      world.check(
        isDeepStrictEqual(withoutUndefined(state), withoutUndefined(whole)),
        'the snapshot and the journal disagree',
      );
      world.check(!findPairingFault(whole.history), 'a history is not well paired');
    }
  }
}

/** JSON drops a field that is undefined, and a snapshot keeps it. */
const withoutUndefined = (state) =>
  JSON.parse(JSON.stringify(state, (_, value) => (value instanceof Map || value instanceof Set ? [...value] : value)));

/** Returns what went wrong in the history of this seed, and what it covered. `sabotage` may break the store, to show that the checks bite. */
export async function simulate(seed: number, sabotage?: (world: World) => void, Kind = History) {
  const world = await new World(seed).open();
  sabotage?.(world);
  const history = new Kind(world);
  try {
    await world.clock.until(history.play(), sabotage ? LONGEST_SABOTAGED_MS : LONGEST_HISTORY_MS);
  } catch (error) {
    world.check(false, `the history did not end: ${error.message}`);
  }
  for (const node of await Promise.all(history.nodes)) node?.kill();
  await history.check();
  await world.store.close();
  return { violations: world.violations, seen: world.seen };
}
