// One run of the script, with one fault, on a store of its own in memory.
import { randomBytes } from 'node:crypto';
import { type Clock, systemClock } from '../../base/clock.ts';
import { codeOf } from '../../base/errors.ts';
import { Journal } from '../../kernel/journal/journal.ts';
import { type Assembly, assembleHost, type OpenHost } from '../../kernel/plugin/host.ts';
import { type Decision, hasEnded, type Run, type Wait } from '../../kernel/runtime/run.ts';
import { stepsOf } from '../../kernel/stores/migrations.ts';
import { openStore } from '../../kernel/stores/open.ts';
import { playerOf } from './player.ts';
import { type Fault, hasLanded, type Observed, Probe } from './probe.ts';
import type { Script } from './script.ts';

export type Outcome = {
  run: Run;
  calls: ReadonlyMap<string, Observed>;
  commits: number;
  /** By how much the count of effects has changed in all. */
  changes: number;
  /** The calls whose outcome only a person could settle. */
  unknown: Set<Observed>;
  wasEscalated: boolean;
};

const APPROVER = 'longrein:drill';
const MOST_APPROVERS = 10;
const MOST_DECISIONS = 1000;
/** Longer than a lease. */
const TAKEOVER_MS = 60_000;

const never = (): Promise<never> => new Promise(() => {});

/** The same object, but for the methods that `intercept` replaces. */
const intercepted = <T extends object>(target: T, intercept: (name: PropertyKey, call: () => unknown) => unknown): T =>
  new Proxy(target, {
    get(own, name) {
      const member: unknown = Reflect.get(own, name);
      if (typeof member !== 'function') return member;
      return (...args: unknown[]) => intercept(name, () => Reflect.apply(member, own, args));
    },
  });

export async function runTrial(given: Assembly, script: Script, count: () => Promise<number>, fault: Fault) {
  let skippedMs = 0;
  const clock: Clock = { ...systemClock, nowMs: () => Date.now() + skippedMs };
  const skipTo = (atMs: number): void => void (skippedMs += Math.max(0, atMs + 1 - clock.nowMs()));
  const assembly: Assembly = {
    ...given,
    store: ':memory:',
    log() {},
    roles: new Map([...given.roles, [APPROVER, ['*']]]),
    // They serve every trial.
    tools: intercepted(given.tools, (name, call) => (name === 'close' ? undefined : call())),
  };
  const key = randomBytes(32).toString('base64');
  const { store, keyring } = await openStore(':memory:', key, clock, assembly.log, stepsOf(assembly.plugins));
  const [probe, player, before] = [new Probe(count, fault), playerOf(script), await count()];
  const outcome = { commits: 0, unknown: new Set<Observed>(), wasEscalated: false };

  /** A node that dies stops like a killed process: its store never answers again, and its timers never fire. */
  function startNode(diesAt: Fault): { host: OpenHost; death: Promise<undefined> } {
    const death = Promise.withResolvers<undefined>();
    const timers = new Set<() => void>();
    let isDead = false;
    function mayDie(kind: Fault['kind']): void {
      if (diesAt.kind !== kind || !('at' in diesAt) || diesAt.at !== outcome.commits) return;
      isDead = true;
      for (const cancel of timers) cancel();
      death.resolve(undefined);
    }
    async function commit(append: () => unknown): Promise<unknown> {
      outcome.commits++;
      mayDie('crash-before');
      const result = isDead || (await append());
      mayDie('crash-after');
      return isDead ? never() : result;
    }
    const mortal = intercepted(store, (name, call) => (isDead ? never() : name === 'append' ? commit(call) : call()));
    const after: Clock['after'] = (delayMs, fire) => {
      const cancel = isDead ? () => {} : clock.after(delayMs, fire);
      timers.add(cancel);
      return cancel;
    };
    const host = assembleHost(assembly, new Journal(mortal, keyring, { ...clock, after }), store.database);
    const { services } = host.runtime;
    const { middleware } = services;
    services.middleware = {
      ...middleware,
      input: [player.input, ...middleware.input],
      ask: [...middleware.ask, player.ask],
    };
    const producerFor = services.producerFor.bind(services);
    services.producerFor = (scope) => {
      const producer = producerFor(scope);
      const toolFor = producer.toolFor.bind(producer);
      producer.toolFor = (call) => {
        const tool = toolFor(call);
        return 'outcome' in tool ? tool : probe.wrap(scope, call, tool, () => !isDead);
      };
      return producer;
    };
    return { host, death: death.promise };
  }

  /** What an honest person would decide: the truth about an unknown outcome, and else what was decided in the run. */
  function decisionFor(wait: Wait): Decision {
    if (wait.kind === 'unknown-outcome') {
      const call = probe.byId.get(`${wait.runId}/${wait.callId}`);
      if (call) outcome.unknown.add(call);
      if (call && hasLanded(call)) return { action: 'resolve', result: call.returned?.value ?? 'Done.' };
      return call?.error === undefined ? { action: 'retry' } : { action: 'deny' };
    }
    outcome.wasEscalated ||= wait.kind === 'escalation';
    const alike = script.verdicts.filter((each) => each.wait.kind === wait.kind && each.wait.tool === wait.tool);
    const { action, args, result } =
      (alike.find((each) => each.wait.callId === wait.callId) ?? alike[0])?.verdict ?? {};
    if (action === 'resolve')
      return { action, result: result?.encoding ? result.content : JSON.parse(result?.content ?? 'null') };
    if (action === 'deny' || wait.kind === 'escalation') return { action: 'deny' };
    return wait.actions.includes('approve') ? { action: 'approve', args } : { action: 'retry' };
  }

  async function decide({ harness }: OpenHost, wait: Wait): Promise<void> {
    const decision = decisionFor(wait);
    const { user = { id: 'local' } } = script.task;
    // A wait may need its own user, or several other people.
    const staff = Array.from({ length: MOST_APPROVERS }, (_, at) => ({
      ...user,
      id: `drill-${at}`,
      roles: [APPROVER],
    }));
    const refusals: unknown[] = [];
    for (const decider of [...staff, user]) {
      try {
        await harness().decide(wait.id, { ...decision, user: decider });
        return;
      } catch (error) {
        // A decision from before the crash has been taken up meanwhile.
        if (codeOf(error) === 'wait_closed') return;
        refusals.push(error);
      }
    }
    throw refusals[0];
  }

  async function drive(host: OpenHost, name: string): Promise<Run> {
    const harness = host.harness();
    const { id } = await harness.execute({ ...script.task, session: name, idempotencyKey: name });
    for (let decisions = 0; ; decisions++) {
      const run = await harness.runs.get(id);
      if (hasEnded(run.status) || decisions === MOST_DECISIONS) return run;
      const wait = run.waits.find(({ kind }) => kind !== 'timer') ?? run.waits[0];
      // Nobody sends a signal here.
      if (wait?.kind === 'timer' && !wait.expiresAt) return run;
      if (wait?.kind === 'timer') skipTo(Date.parse(wait.expiresAt!));
      // A call that was cut off may still land until its deadline, and is not tried again before.
      else if (wait?.kind === 'unknown-outcome') skipTo(probe.latestDeadlineMs);
      await (wait && wait.kind !== 'timer' ? decide(host, wait) : harness.work({ until: 'idle' }));
    }
  }

  let node = startNode(fault);
  try {
    let run = await Promise.race([drive(node.host, 'drill'), node.death]);
    if (!run) {
      await probe.idle();
      const longestMs = Math.max(0, ...assembly.tools.all.map(({ timeoutMs }) => timeoutMs));
      skipTo(Math.max(probe.latestDeadlineMs, clock.nowMs() + longestMs + TAKEOVER_MS));
      node = startNode({ kind: 'none' });
      run = await drive(node.host, 'drill');
    }
    if (fault.kind === 'second-session') run = await drive(node.host, 'drill-again');
    await probe.settle();
    return { ...outcome, run, calls: probe.calls, changes: (await count()) - before } satisfies Outcome;
  } finally {
    await node.host.harness().close();
  }
}
