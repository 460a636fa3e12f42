// What lies outside the simulated processes: time, the database, and the systems that tools act on.
import { PLUGINS } from '../../src/app/wiring.ts';
import { stepsOf } from '../../src/kernel/stores/migrations.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { seededRandom, TestClock } from '../support/clock.ts';

export const TIMEOUT_MS = 2000;

export class World {
  readonly clock = new TestClock();
  store: SqlStore;
  /** How often each operation has taken effect. */
  readonly effects = new Map<string, number>();
  /** The idempotency keys that the receiver has seen. */
  readonly keys = new Set<string>();
  /** Operations that a workflow was told had failed. */
  readonly saidNotToHappen = new Set<string>();
  /** What a person has sent, as `approve op`. */
  readonly decided = new Set<string>();
  /** The kinds of thing that this history has put to the test. */
  readonly seen = new Set<string>();
  /** The features that meet in this history. */
  readonly has: Record<'compaction' | 'masking' | 'fallback' | 'erasure', boolean>;
  /** For each run and op, whether each call of it succeeded, as the model has been told. */
  readonly modelMemory = new Map<string, Map<string, Map<number, boolean>>>();
  /** Sends a tool's callback. */
  callBack: (token: string, answer: object) => void;
  /** The idempotency key under which each operation last took effect. */
  readonly lastKeys = new Map<string, string>();
  /** The keys of effects that a restore has made the store forget. The receiver honours these. */
  readonly lostKeys = new Set<string>();
  /** Operations that a model was told an earlier turn had done. If it then asks again, they rightly run again. */
  readonly noticed = new Set<string>();
  /** From now on, every call simply succeeds. */
  isCalm = false;
  readonly violations: string[] = [];
  /** Faults stop after a while, so that every history must come to an end. */
  faultsLeft: number;
  readonly #faultRate: number;

  constructor(seed: number) {
    this.clock.random = seededRandom(seed);
    this.faultsLeft = this.between(1, 6);
    this.#faultRate = this.pick([0.004, 0.012, 0.03]);
    const [compaction, masking, fallback, erasure] = [0.5, 0.5, 0.3, 0.25].map((share) => this.chance(share));
    this.has = { compaction, masking, fallback, erasure };
  }

  async open() {
    this.store = new SqlStore(await openDatabase(':memory:', this.clock, stepsOf(Object.values(PLUGINS))));
    return this;
  }

  chance(probability: number) {
    return this.clock.random() < probability;
  }

  between(least: number, most: number) {
    return least + Math.floor(this.clock.random() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.between(0, choices.length - 1)]!;
  }

  strikes(weight = 1) {
    return this.faultsLeft > 0 && this.chance(weight * this.#faultRate) && this.faultsLeft-- > 0;
  }

  happened(operation: string) {
    return this.effects.has(operation);
  }

  takeEffect(operation: string, key: string) {
    if (this.lostKeys.has(key)) return this.saw('a repeat that only its idempotency key stopped');
    this.lastKeys.set(operation, key);
    this.effects.set(operation, (this.effects.get(operation) ?? 0) + 1);
  }

  saw(what: string) {
    this.seen.add(what);
  }

  check(holds: unknown, violation: string) {
    if (!holds) this.violations.push(violation);
  }
}
