// Each size is a prepared statement of its own.
const MOST_IN_GROUP = 32;

type Waiting<Item, Result> = { item: Item } & PromiseWithResolvers<Result>;

/** Lets writes that come at the same time share statements, as appends do: each would otherwise be a commit of its own. */
export class Gatherer<Item extends { seed: { id: string } }, Result> {
  readonly #write: (items: readonly Item[]) => Promise<Result[]>;
  readonly #waiting: Waiting<Item, Result>[] = [];
  #isBusy = false;

  /** `write` gets the items of different sessions, in the order in which they came. It must be safe to repeat. */
  constructor(write: (items: readonly Item[]) => Promise<Result[]>) {
    this.#write = write;
  }

  add(item: Item): Promise<Result> {
    const waiting = { item, ...Promise.withResolvers<Result>() };
    this.#waiting.push(waiting);
    if (!this.#isBusy) process.nextTick(() => void this.#drain());
    this.#isBusy = true;
    return waiting.promise;
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      // A statement may touch a row only once.
      const group = new Map<string, Waiting<Item, Result>>();
      for (const waiting of this.#waiting.splice(0, MOST_IN_GROUP)) {
        if (group.has(waiting.item.seed.id)) this.#waiting.push(waiting);
        else group.set(waiting.item.seed.id, waiting);
      }
      await this.#take([...group.values()]);
    }
    this.#isBusy = false;
  }

  async #take(group: readonly Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#write(group.map(({ item }) => item));
      for (const [at, { resolve }] of group.entries()) resolve(results[at]!);
    } catch (error) {
      // One session's fault fails only that session.
      if (group.length > 1) await Promise.all(group.map((waiting) => this.#take([waiting])));
      else group[0]?.reject(error);
    }
  }
}
