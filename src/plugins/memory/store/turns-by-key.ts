/** Work with the same key is done one piece after another. */
export class TurnsByKey {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const done = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const settled: Promise<unknown> = done
      .catch(() => {})
      .then(() => this.#last.get(key) === settled && this.#last.delete(key));
    this.#last.set(key, settled);
    return done;
  }
}
