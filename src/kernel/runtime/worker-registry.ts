import { type Clock, steadyMs } from '../../base/clock.ts';
import type { Log } from '../../base/log.ts';
import { suggest } from '../../base/spelling.ts';
import type { Tool } from '../../tools/tool.ts';
import type { WorkerTags } from '../stores/worker-tags.ts';
import type { Session } from './session.ts';

/** A worker reads the registry every second anyway. */
const STALE_MS = 1500;
/** As long as a lease, so that a worker's queue is opened to others as soon as its runs are. */
const TERM_MS = 10_000;
const PROBED_TAGS = ['cpu-heavy', 'io-bound', 'low-latency'];

type Given = { tags: WorkerTags; clock: Clock; log: Log; probedTags(tool: string): Promise<readonly string[]> };

/** Knows which tags the fleet's workers carry, and so where a tool is to run. */
export class WorkerRegistry {
  /** This process's tags. */
  readonly own = new Set<string>();
  /** Tools that run in this process whatever their tags, as one that is being measured must. */
  readonly pinned = new Set<string>();
  readonly #given: Given;
  #alive: readonly string[] = [];
  #readAtMs = -Infinity;

  constructor(given: Given) {
    this.#given = given;
  }

  get #isStale(): boolean {
    return steadyMs(this.#given.clock) - this.#readAtMs >= STALE_MS;
  }

  carry(tag: string, tools: readonly Tool[]): void {
    this.own.add(tag);
    const known = new Set([...PROBED_TAGS, ...tools.flatMap((tool) => tool.tags ?? [])]);
    if (known.has(tag)) return;
    const message = `No tool has this worker's tag "${tag}". ${suggest(tag, known)}`;
    this.#given.log({ level: 'warn', code: 'tag_unknown', message });
  }

  /** Where no worker has a tag, this is all that a call pays. */
  mayMove(tool: Tool): boolean {
    return this.#alive.length > 0 || (!!tool.tags?.length && this.#isStale);
  }

  /** The tag of the workers that should run the tool, unless this process will do. */
  async tagFor(tool: Tool): Promise<string | undefined> {
    // A store that is down shows itself at the call's commit.
    if (this.#isStale) await this.#read().catch(() => {});
    if (this.#alive.length === 0 || this.pinned.has(tool.name)) return undefined;
    const tags = [...(tool.tags ?? []), ...(await this.#given.probedTags(tool.name))];
    return tags.some((tag) => this.own.has(tag)) ? undefined : tags.find((tag) => this.#alive.includes(tag));
  }

  async reserve(session: Session, tag: string): Promise<void> {
    await session.committed();
    await this.#given.tags.reserve(session.id, session.writer.head.seq, tag);
  }

  /** Whether the session waits for living workers with a tag that this process lacks. */
  async isForOthers(sessionId: string): Promise<boolean> {
    if (this.#alive.length === 0) return false;
    if (this.#isStale) await this.#read();
    const tag = await this.#given.tags.reservedFor(sessionId);
    return this.#alive.includes(tag) && !this.own.has(tag);
  }

  /** A worker's duty: to show that it lives, if it `stays`, and to free the runs that wait for workers that do not. */
  async keepUp({ stays }: { stays: boolean }): Promise<void> {
    const { log, tags } = this.#given;
    for (const tag of stays ? this.own : []) await tags.keepAlive(tag, TERM_MS);
    const [awaited, before] = [await tags.awaited(), this.#alive];
    await this.#read();
    for (const tag of new Set([...before, ...awaited])) {
      if (this.#alive.includes(tag) || this.own.has(tag)) continue;
      await tags.openToAll(tag);
      const message = `No worker with the tag "${tag}" is alive. Until one is, its tools run on any worker.`;
      log({ level: 'warn', code: 'tag_unserved', alert: true, message });
    }
  }

  async #read(): Promise<void> {
    this.#alive = await this.#given.tags.alive();
    this.#readAtMs = steadyMs(this.#given.clock);
  }
}
