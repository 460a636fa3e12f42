import { existsSync, realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkWorkOptions } from '../../../kernel/api/kernel.ts';
import { openHost } from '../../../kernel/plugin/host.ts';
import type { Host } from '../../../kernel/plugin/plugin.ts';
import { workerStopped, type WorkOptions } from '../../../kernel/runtime/worker.ts';
import type { Harness } from '../../api.ts';
import type { Project } from '../../harness.ts';
import type { ServeOptions, Serving } from '../../server/api.ts';

/** What a node does: it works, and with `serve` it listens too. */
export type Duty = Pick<WorkOptions, 'concurrency' | 'tags'> & { serve?: Pick<ServeOptions, 'port' | 'host'> };

const LONGEST_RETIREMENT_MS = 60_000;
const POLL_MS = 500;

/** A path through a swapped link leads to another file, or to none. */
export const storeBehind = ({ store }: { store: string }): string => (existsSync(store) ? realpathSync(store) : store);

/** A harness at one revision of the config. */
export class Generation {
  readonly host: Host<Harness>;
  serving: Serving | undefined;
  readonly #working = new AbortController();

  /** Takes the port over from `earlier`. If it throws, that one is as it was. */
  static async start(deployment: Project, { serve, ...asWorker }: Duty, earlier?: Generation): Promise<Generation> {
    const generation = new Generation(await openHost<Harness>(deployment));
    const [harness, { runtime }] = [generation.host.harness(), generation.host];
    const work = { ...asWorker, signal: generation.#working.signal };
    try {
      checkWorkOptions(work);
      if (serve) generation.serving = await harness.serve({ ...serve, ...work, replaces: earlier?.serving });
      else void harness.work(work).catch((error: unknown) => runtime.services.log(workerStopped(error)));
      return generation;
    } catch (error) {
      await harness.close();
      throw error;
    }
  }

  private constructor(host: Host<Harness>) {
    this.host = host;
  }

  /** Takes no more work, and lets the runs under way end. What is left after a minute is handed to the next one. */
  async retire(hurry: AbortSignal): Promise<void> {
    this.#working.abort();
    const deadlineMs = performance.now() + LONGEST_RETIREMENT_MS;
    do await sleep(POLL_MS);
    while (this.host.runtime.leases.size > 0 && !hurry.aborted && performance.now() < deadlineMs);
    await this.close();
  }

  close(): Promise<void> {
    return (this.serving ?? this.host.harness()).close();
  }
}
