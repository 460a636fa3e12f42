// A history in which customers race for the same business, chats are deleted, and the store goes back to a backup.
import { isoTime } from '../../src/kernel/runtime/views.ts';
import { Sql, sql, tableNamed } from '../../src/kernel/stores/sql.ts';
import { settle } from '../../src/plugins/backup/settle.ts';
import { History } from './history.ts';
import { SimulatedNode } from './node.ts';
import { type Call, newScript, ONCE_TOOLS, shopFor } from './shop.ts';
import { TIMEOUT_MS } from './world.ts';

const CHATS = [
  { session: 'a', user: { id: 'ann', tenant: 'shop' } },
  { session: 'b', user: { id: 'ann', tenant: 'shop' } },
  { session: 'c', user: { id: 'bob', tenant: 'shop' } },
];

export class ShopHistory extends History {
  /** The tasks that the store has acknowledged. */
  readonly #accepted = new Set<string>();
  /** What took effect after the backup that was restored, and may do so once more: nothing in the store knows of it. */
  readonly #excused = new Set<string>();
  #hasLostNotices = false;
  #downtime: Promise<void> | undefined;
  #upset: 'deletion' | 'restore' | undefined;

  programFor(node: SimulatedNode) {
    return shopFor(this.world, node);
  }

  /** A run, with its waits and tokens, may be deleted or lost while somebody attends to it. */
  expects(error) {
    return (
      super.expects(error) || (this.#upset !== undefined && /^(run|wait)_not_found$|^invalid_token$/.test(error.code))
    );
  }

  async ask(request) {
    await this.#downtime;
    const run = await super.ask(request);
    // Neither a deletion nor a restore keeps all that callers were told.
    if (this.#upset) this.told.length = 0;
    return run;
  }

  /** A person lets a restored run go on unless a write without a key is missing from the store. */
  async decide(wait) {
    if (!wait.message.includes('restored from a backup')) return super.decide(wait);
    const action = this.#hasLostNotices ? 'deny' : 'approve';
    if (action === 'approve') this.world.saw('a restored run that went on');
    await this.ask((harness) => harness.decide(wait.id, { action, operator: true }));
  }

  /** A run may be queued behind the review of a restored follow-up, which is in the inbox and on no client's run. */
  async nudge(run) {
    if (this.#upset !== 'restore' || run?.status !== 'queued') return super.nudge(run);
    const waits = await this.read((harness) => harness.waits.list({ kind: 'review' }));
    return super.nudge({ ...run, waits });
  }

  #newTask(number: number, orders: Call[]) {
    const { world } = this;
    const shared = { ...world.pick([CHATS[0], ...CHATS]), idempotencyKey: `task${number}` };
    const wishes = orders.map(({ name, args }) => ({ name, args: { ...args, amount: world.pick([10, 10, 50]) } }));
    if (world.chance(0.2)) return { ...shared, workflow: 'till', input: [world.pick(wishes), world.pick(wishes)] };
    const notices = ['notify', 'checkedNotify'].map((name) => ({ name, args: { op: `task${number}/${name}` } }));
    const input = newScript(world, [...wishes, ...notices], true);
    // Two turns of a chat ask once each, since a request after the notice would rightly run.
    if (number < 2 && !this.#upset) input.push([{ name: 'notify', args: { op: `welcome/${shared.session}` } }]);
    return { ...shared, agent: 'front', input };
  }

  async #serve(task) {
    const { world } = this;
    await world.clock.sleep(world.between(0, 3000));
    while (!(await this.ask((harness) => harness.submit(task))));
    this.#accepted.add(task.idempotencyKey);
    await this.client(task);
  }

  async #deleteChats() {
    const { world } = this;
    for (let tries = 0; tries < 6; tries++) {
      await world.clock.sleep(world.between(0, 6000));
      const { session, user } = world.pick(CHATS);
      await this.ask((harness) =>
        harness.sessions
          .delete(session, { user })
          .then(() => world.saw('a deleted chat'), unless('session_busy', 'session_not_found', 'outcome_unknown')),
      );
    }
  }

  async #backUpAndRestore() {
    const { world } = this;
    await world.clock.sleep(world.between(1000, 9000));
    const [backupAt, effects, accepted] = [
      isoTime(world.clock.nowMs()),
      new Set(world.effects.keys()),
      new Set(this.#accepted),
    ];
    await this.#forEachTable((table, copy, columns) => [sql`CREATE TABLE ${copy} AS SELECT ${columns} FROM ${table}`]);
    await world.clock.sleep(world.between(0, 9000));

    const up = Promise.withResolvers<void>();
    this.#downtime = up.promise;
    await world.clock.sleep(1);
    for (const node of await Promise.all(this.nodes)) node?.kill();
    await world.clock.sleep(TIMEOUT_MS);
    for (const op of world.effects.keys().filter((each) => !effects.has(each))) {
      const isNotice = op.startsWith('task');
      this.#hasLostNotices ||= isNotice;
      if (!accepted.has(op.split('/')[0])) this.#excused.add(op);
      world.lostKeys.add(world.lastKeys.get(op));
    }
    await this.#load(backupAt);
    up.resolve();
    world.saw('a restore');
  }

  async #forEachTable(statements) {
    const { database } = this.world.store;
    // `table_info` leaves generated columns out.
    const tables = await database.query(sql`
      SELECT name, (SELECT group_concat('"' || c.name || '"') FROM pragma_table_info(t.name) AS c) AS columns
      FROM sqlite_schema AS t WHERE type = 'table' AND name LIKE 'longrein%' AND name NOT LIKE '%index%'`);
    await database.transaction(
      tables.flatMap(({ name, columns }) =>
        statements(tableNamed(name), tableNamed(`copy_of_${name}`), new Sql(columns)),
      ),
    );
  }

  /** What `store restore` does, but in memory. */
  async #load(backupAt: string) {
    const { world } = this;
    const { faultsLeft } = world;
    world.faultsLeft = 0;
    await this.#forEachTable((table, copy) => [
      sql`DELETE FROM ${table}`,
      sql`INSERT INTO ${table} SELECT * FROM ${copy}`,
    ]);
    const node = new SimulatedNode(world);
    await node.start(this.programFor(node));
    await settle(node.host, backupAt, undefined);
    node.kill();
    world.faultsLeft = faultsLeft;
  }

  async play() {
    const { world } = this;
    this.#upset = world.pick([undefined, undefined, 'deletion', 'restore']);
    const orders = Array.from({ length: world.between(1, 2) }, (_, number) => ({
      name: world.pick(ONCE_TOOLS),
      args: { op: `order/${number}` },
    }));
    const tasks = Array.from({ length: world.between(2, 3) }, (_, number) => this.#newTask(number, orders));
    const serveAll = () => Promise.all(tasks.map((task) => this.#serve(task)));
    await Promise.all([
      serveAll(),
      world.chance(0.3) && this.#upset !== 'restore' && this.meddle(),
      this.#upset === 'deletion' && this.#deleteChats(),
      this.#upset === 'restore' && this.#backUpAndRestore().then(serveAll),
    ]);
    await this.comeToRest();
    await this.#settleAll();
    await this.#closeBooks(orders);
  }

  /** A cancelled child's waits are on no client's run. */
  async #settleAll() {
    for (;;) {
      const [wait] = await this.read((harness) => harness.waits.list());
      if (!wait) return;
      await this.nudge({ id: wait.runId, waits: [wait] });
      await this.work();
    }
  }

  /** No key is left taken by a call that did nothing, and the ledger agrees with the receiver. */
  async #closeBooks(orders: Call[]) {
    const { world } = this;
    world.isCalm = true;
    const task = { workflow: 'till', input: orders, user: CHATS[0].user, idempotencyKey: 'last' };
    for (let run; run?.status !== 'completed';) {
      run = await this.ask((harness) => harness.execute(task));
      for (const { id } of run?.waits ?? [])
        await this.ask((harness) => harness.decide(id, { action: 'approve', operator: true }));
    }
    const entries = await this.read((harness) => harness.effects.list({ limit: 200 }));
    for (const { tool, outcome } of entries)
      world.check(/succeeded|failed/.test(outcome), `${tool} was left ${outcome}`);
    for (const { op } of orders.map(({ args }) => args)) {
      const booked = entries.filter(({ args, outcome }) => args?.op === op && outcome === 'succeeded').length;
      world.check(world.happened(op), `${op} was lost`);
      world.check(booked === 1, `${op} is in the ledger ${booked} times`);
    }
  }

  checkEffects() {
    for (const [op, count] of this.world.effects)
      if (!op.startsWith('task') || !this.world.noticed.has(op))
        this.world.check(count <= (this.#excused.has(op) ? 2 : 1), `${op} took effect ${count} times`);
  }
}

const unless =
  (...codes: string[]) =>
  (error) => {
    if (!codes.includes(error.code)) throw error;
  };
