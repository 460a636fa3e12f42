import { relative } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { compareTools, type ToolChanges } from '../changes.ts';
import { ToolRegistry } from '../registry.ts';
import type { Tool } from '../tool.ts';
import { type Placed, readDeclarations, stampFiles, type Stamps } from './files.ts';
import { gather, type Group, openToolSet, type ToolSet, type Surroundings } from './tool-set.ts';

export type ReloadReport = ToolChanges & {
  /** Each is a file, a folder or an MCP server that keeps its last good version. */
  errors: string[];
};

/** A file or folder under `tools`, with its files' stamps: as in use, at the last look, and when last found wrong. */
type Watched = { path: string; loaded: Stamps; seen?: Stamps; refused?: Stamps; isLeftAlone?: boolean };

const isSame = (a: Stamps | undefined, b: Stamps): boolean =>
  a?.size === b.size && b.entries().every(([file, stamp]) => a.get(file) === stamp);

/** The registry together with where its tools came from, so that they can be loaded again. */
export class ToolCatalog extends ToolRegistry {
  /** Plug-ins' own checks of the tools. A change for which one throws is not taken. */
  readonly checks: (() => void)[] = [];
  readonly #surroundings: Surroundings;
  readonly #watched: Watched[] = [];
  #shelves = new Map<string | symbol, ToolSet>();
  #turn: Promise<unknown> = Promise.resolve();
  #isOpen = false;
  #host: Pick<Surroundings, 'log' | 'probedTags'>;

  constructor({ retry, clock, log, kinds, code }: Pick<Surroundings, 'retry' | 'clock' | 'log' | 'kinds' | 'code'>) {
    super([]);
    this.#host = { log, probedTags: async () => [] };
    this.#surroundings = {
      kinds,
      code,
      retry,
      clock,
      log: this.log,
      probedTags: (name) => this.#host.probedTags(name),
      onChange: (group, tools) => this.#takeList(group, tools),
    };
  }

  readonly log: Log = (entry) => this.#host.log(entry);

  /** Once a store is open, entries go to its host's log, and tools have the tags that were stored for them. */
  useHost(host: Pick<Surroundings, 'log' | 'probedTags'>): void {
    this.#host = host;
  }

  get hasFiles(): boolean {
    return this.#watched.length > 0;
  }

  async add(entries: readonly Placed[]): Promise<void> {
    this.#shelves.set(Symbol(), await openToolSet(entries, this.#surroundings));
  }

  async addFiles(path: string, stamps: Stamps): Promise<void> {
    this.#watched.push({ path, loaded: stamps, seen: stamps });
    for (const file of stamps.keys())
      if (!this.#shelves.has(file)) this.#shelves.set(file, await this.read(file, path));
  }

  /** Something else looks after the files in this folder. An explicit `reload` still takes them. */
  unwatch(folder: string): void {
    for (const watched of this.#watched) watched.isLeftAlone = !/^\.|[\\/]\./.test(relative(folder, watched.path));
  }

  /** After the last `add`. */
  open(): void {
    this.replace(gather(this.#shelves.values()));
    this.#isOpen = true;
  }

  /**
   * Takes up the files that have changed. With `whenSettled`, a change counts only once two looks in a row agree:
   * the first half of a file that is being written may be valid, and lack its `approval`. Without it, MCP servers
   * are asked for their tools too.
   */
  reload({ whenSettled = false } = {}): Promise<ReloadReport> {
    const reloading = this.#turn.then(() => this.#reload(whenSettled));
    this.#turn = reloading.catch(() => {});
    return reloading;
  }

  async close(): Promise<void> {
    this.#isOpen = false;
    await this.#turn;
    const shelves = [...this.#shelves.values()];
    this.#shelves.clear();
    await Promise.all(shelves.map((toolSet) => toolSet.close()));
  }

  /** Opens a file's tools without taking them in. */
  async read(file: string, under: string): Promise<ToolSet> {
    return openToolSet(await readDeclarations(file, file !== under, this.#surroundings.kinds), this.#surroundings);
  }

  async #reload(whenSettled: boolean): Promise<ReloadReport> {
    const before = this.all;
    const errors: string[] = [];
    for (const watched of this.#isOpen ? this.#watched : []) {
      if (whenSettled && watched.isLeftAlone) continue;
      const stamps = await stampFiles(watched.path).catch((error: unknown) => void errors.push(messageOf(error)));
      const isSettled = stamps && isSame(watched.seen, stamps);
      watched.seen = stamps;
      if (!stamps || isSame(watched.loaded, stamps)) continue;
      if (whenSettled && (!isSettled || isSame(watched.refused, stamps))) continue;
      const found = await this.#takeFiles(watched, stamps);
      watched.refused = found.length > 0 ? stamps : undefined;
      errors.push(...found);
    }
    const changes = this.report(before);
    if (whenSettled || !this.#isOpen) return { ...changes, errors };
    // A source's new list has alerted of its own breaking changes.
    const sources = [...this.#shelves.values()].flatMap(({ opened = [] }) => opened);
    await Promise.all(
      sources.map(async (each) => each.relist?.().catch((error: unknown) => errors.push(messageOf(error)))),
    );
    return { ...compareTools(before, this.all), errors };
  }

  /** All changed files together if they agree, as when a tool moves between two. Else as many as do. */
  async #takeFiles(watched: Watched, stamps: Stamps): Promise<string[]> {
    const errors: string[] = [];
    const changes = new Map<string, ToolSet | undefined>();
    for (const file of new Set([...watched.loaded.keys(), ...stamps.keys()])) {
      if (watched.loaded.get(file) === stamps.get(file)) continue;
      try {
        changes.set(file, stamps.has(file) ? await this.read(file, watched.path) : undefined);
      } catch (error) {
        errors.push(messageOf(error));
      }
    }

    const loaded = new Map(watched.loaded);
    const allAgree = this.#swap(changes) === undefined;
    for (const [file, toolSet] of changes) {
      const problem = allAgree ? undefined : this.#swap(new Map([[file, toolSet]]));
      const stamp = stamps.get(file);
      if (problem) {
        errors.push(problem);
        await toolSet?.close();
      } else if (stamp) loaded.set(file, stamp);
      else loaded.delete(file);
    }
    watched.loaded = loaded;
    return errors;
  }

  #use(shelves: Iterable<ToolSet>): void {
    const before = this.all;
    this.replace(gather(shelves));
    try {
      for (const check of this.checks) check();
    } catch (error) {
      this.replace(before);
      throw error;
    }
    // What was refused may agree with the other files now.
    for (const watched of this.#watched) watched.refused = undefined;
  }

  /** Returns why it changed nothing, if so. */
  #swap(changes: ReadonlyMap<string, ToolSet | undefined>): string | undefined {
    const old = this.#shelves;
    const shelves = new Map(old);
    for (const [file, toolSet] of changes) {
      if (toolSet) shelves.set(file, toolSet);
      else shelves.delete(file);
    }
    try {
      if (changes.size > 0) this.#use(shelves.values());
    } catch (error) {
      return messageOf(error);
    }
    this.#shelves = shelves;
    for (const file of changes.keys()) this.#retire(old.get(file));
    return undefined;
  }

  /** A call that has passed its checks may still be waiting for its turn, or running. */
  #retire(toolSet: ToolSet | undefined): void {
    if (!toolSet) return;
    const key = Symbol();
    const graceMs = Math.max(0, ...toolSet.groups.flatMap((group) => group.tools.map((tool) => tool.timeoutMs)));
    const timer = setTimeout(() => void close(), Math.min(graceMs + 1000, 2 ** 31 - 1)).unref();
    const close = (): Promise<void> => {
      clearTimeout(timer);
      this.#shelves.delete(key);
      return toolSet.close();
    };
    this.#shelves.set(key, { groups: [], close });
  }

  /** A server must not take over the name of a tool that is not its own. */
  #takeList(group: Group, tools: Tool[]): void {
    const [before, old] = [this.all, group.tools];
    // A shelf that has been replaced is open for a while longer.
    if (this.#isOpen && !this.#shelves.values().some((toolSet) => toolSet.groups.includes(group))) return;
    const own = new Set(old);
    group.tools = tools.filter(({ name }) => {
      const other = this.find(name);
      if (!other || own.has(other)) return true;
      this.log({ level: 'warn', code: 'tool_skipped', message: `A new tool is left out: "${name}" is taken.` });
      return false;
    });
    if (!this.#isOpen) return;
    try {
      this.#use(this.#shelves.values());
      this.report(before);
    } catch (error) {
      group.tools = old;
      this.log({ level: 'error', code: 'tool_reload_failed', alert: true, message: messageOf(error) });
    }
  }

  /** Alerts of what would break a caller of the tools as they were. */
  report(before: readonly Tool[]): ToolChanges {
    const changes = compareTools(before, this.all);
    for (const { tool, change } of changes.breaking) {
      this.log({ level: 'warn', code: 'tool_breaking_change', alert: true, message: `${tool}: ${change}.` });
    }
    return changes;
  }
}
