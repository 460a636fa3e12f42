// One simulated process: a real harness whose store and clock can fail, freeze or die at any point.
import { deploy } from '../../src/app/harness.ts';
import { LongreinError } from '../../src/base/errors.ts';
import { Journal } from '../../src/kernel/journal/journal.ts';
import { Keyring } from '../../src/kernel/journal/keyring.ts';
import { assembleHost } from '../../src/kernel/plugin/host.ts';
import type { World } from './world.ts';

export const MASTER_KEY = () => Buffer.alloc(32, 'simulation');

const WRITES = new Set(['append', 'post', 'claim']);
const RECORDS_PER_SNAPSHOT = 3;

export class SimulatedNode {
  host;
  harness;
  readonly death = Promise.withResolvers<undefined>();
  isDead = false;
  #frozenUntilMs = 0;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  async start(config: object) {
    const { clock, store } = this.#world;
    const ownClock = {
      nowMs: () => clock.nowMs(),
      random: clock.random,
      after: (delayMs, fire) => {
        let isCancelled = false;
        const cancel = clock.after(delayMs, () => void this.running().then(() => isCancelled || fire()));
        return () => {
          isCancelled = true;
          cancel();
        };
      },
    };
    const keyring = await Keyring.open(store, MASTER_KEY);
    const faultyStore = new Proxy(store, {
      get:
        (_, name: string) =>
        (...args) =>
          this.#callStore(name, args),
    });
    const deployment = await deploy(config, { clock: ownClock });
    this.host = assembleHost(
      deployment,
      new Journal(faultyStore, keyring, ownClock, RECORDS_PER_SNAPSHOT),
      store.database,
    );
    this.harness = this.host.harness();
    return this;
  }

  kill() {
    this.isDead = true;
    this.death.resolve(undefined);
  }

  /** Resolves when this process next gets to run: at once, after a freeze, or never. */
  async running() {
    const { clock } = this.#world;
    while (clock.nowMs() < this.#frozenUntilMs) await clock.sleep(this.#frozenUntilMs - clock.nowMs());
    if (this.isDead) await new Promise(() => {});
  }

  /** A point at which the process may die or freeze. */
  async mayStop() {
    const world = this.#world;
    const fault = world.strikes(2) && world.pick(['kill', 'freeze']);
    if (fault === 'kill') this.kill();
    if (fault === 'freeze') this.#frozenUntilMs = world.clock.nowMs() + world.between(1000, 25_000);
    await this.running();
  }

  async #callStore(name: string, args: unknown[]) {
    const world = this.#world;
    const mayFail = async () => {
      await (WRITES.has(name) ? this.mayStop() : this.running());
      if (WRITES.has(name) && world.strikes())
        throw new LongreinError('store_unavailable', 'Simulated outage.', 'Try again.');
    };
    if (name === 'close') return undefined;
    if (WRITES.has(name) && world.chance(0.3)) await world.clock.sleep(world.between(1, 40));
    await mayFail();
    const result = await world.store[name](...args);
    // The write is done, and its reply may still be lost.
    await mayFail();
    return result;
  }
}
