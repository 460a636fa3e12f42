import { LongreinError } from '../../base/errors.ts';
import type { Database } from '../stores/database.ts';
import { Addresses } from './addresses.ts';
import { Intake } from './intake.ts';
import { Leases } from './leases.ts';
import { OutboxSender } from './outbox-sender.ts';
import { Records } from './records.ts';
import { RunControl } from './run-control.ts';
import type { Services } from './scope.ts';
import { TaskKeys } from './task-keys.ts';
import { Watchers } from './watchers.ts';
import { Worker } from './worker.ts';

/** The runtime's parts, wired together, and their orderly end. */
export class Runtime {
  readonly services: Services;
  readonly addresses: Addresses;
  readonly database: Database;
  readonly records: Records;
  readonly taskKeys: TaskKeys;
  readonly leases: Leases;
  readonly outboxSender: OutboxSender;
  readonly intake: Intake;
  readonly runControl: RunControl;
  readonly worker: Worker;
  readonly #closing = new AbortController();
  readonly #operations = new Set<Promise<unknown>>();

  constructor(
    given: Omit<
      Services,
      'watchers' | 'closing' | 'addresses' | 'records' | 'runChild' | 'heldSession' | 'wake' | 'send' | 'sendEventually'
    >,
    database: Database,
  ) {
    this.addresses = new Addresses(given.journal.keyring);
    this.records = new Records(given.journal, given.folder, (state, value) =>
      this.services.middleware.show.reduce((shown, show) => show({ state }, shown), value),
    );
    this.database = database;
    this.taskKeys = new TaskKeys(given.journal, database, this.records);
    this.services = {
      ...given,
      watchers: new Watchers(given.log),
      closing: this.#closing.signal,
      addresses: this.addresses,
      records: this.records,
      runChild: (task, keyId, signal) =>
        this.#track(this.intake.execute({ task, keyId, signal, hasIdempotencyKey: true })),
      heldSession: (sessionId) => this.leases.find(sessionId),
      wake: (sessionId) => this.worker.wake(sessionId),
      send: (sessionId, message, keyId) => this.outboxSender.send(sessionId, message, keyId),
      sendEventually: (...letter) => void this.#track(this.outboxSender.sendEventually(...letter)),
      sinceOutageMs: () => database.sinceOutageMs?.() ?? Infinity,
    };
    this.leases = new Leases(this.services);
    this.outboxSender = new OutboxSender(this.services, this.leases, this.records);
    this.intake = new Intake(this);
    this.runControl = new RunControl(this.services, this.leases, this.outboxSender, this.records);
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
