import { LongreinError } from '../../base/errors.ts';
import { Addresses } from './addresses.ts';
import { Courier } from './outbox-sender.ts';
import { Intake } from './intake.ts';
import { Leases } from './leases.ts';
import { Records } from './records.ts';
import type { Services } from './services.ts';
import { Steering } from './run-control.ts';
import { Watchers } from './watchers.ts';
import { Worker } from './worker.ts';

/** The runtime's parts, wired together, and their orderly end. */
export class Runtime {
  readonly services: Services;
  readonly addresses: Addresses;
  readonly records: Records;
  readonly leases: Leases;
  readonly courier: Courier;
  readonly intake: Intake;
  readonly steering: Steering;
  readonly worker: Worker;
  readonly #closing = new AbortController();
  readonly #operations = new Set<Promise<unknown>>();

  constructor(
    given: Omit<
      Services,
      'watchers' | 'closing' | 'addresses' | 'records' | 'runChild' | 'wake' | 'send' | 'sendEventually'
    >,
  ) {
    this.addresses = new Addresses(given.journal.keyring);
    this.records = new Records(given.journal);
    this.services = {
      ...given,
      watchers: new Watchers(given.log),
      closing: this.#closing.signal,
      addresses: this.addresses,
      records: this.records,
      runChild: (task, signal) => this.#track(this.intake.execute({ task, signal, hasIdempotencyKey: true })),
      wake: (sessionId) => this.worker.wake(sessionId),
      send: (sessionId, letter) => this.courier.send(sessionId, letter),
      sendEventually: (sessionId, letter) => void this.#track(this.courier.sendEventually(sessionId, letter)),
    };
    this.leases = new Leases(this.services);
    this.courier = new Courier(this.services, this.leases, this.records);
    this.intake = new Intake(this);
    this.steering = new Steering(this.services, this.courier, this.records);
    this.worker = new Worker(this.services, this.leases);
  }

  /** Runs a caller's request, which `close` then waits for. */
  async operate<T>(operation: () => Promise<T>): Promise<T> {
    if (this.#closing.signal.aborted) {
      throw new LongreinError('harness_closed', 'The harness has been closed.', 'Create another with `createHarness`.');
    }
    return this.#track(operation());
  }

  async #track<T>(operation: Promise<T>): Promise<T> {
    this.#operations.add(operation);
    try {
      return await operation;
    } finally {
      this.#operations.delete(operation);
    }
  }

  /** Lets tool calls in flight end, hands their runs back to the queue, and answers every caller. */
  async close(): Promise<void> {
    this.#closing.abort();
    do {
      await Promise.allSettled(this.#operations);
      await this.leases.close();
    } while (this.#operations.size > 0);
    await this.services.wakeups.close();
  }
}
