// The working folder of code that runs once: artifacts go into it, and what the code writes there becomes artifacts.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import type { Artifact, Artifacts } from '../../base/artifact.ts';

export class WorkFolder {
  readonly path = mkdtempSync(join(tmpdir(), 'work-'));
  readonly #given = new Map<string, { data: Uint8Array; id?: string }>();
  readonly #artifacts: Artifacts;

  constructor(artifacts: Artifacts) {
    this.#artifacts = artifacts;
  }

  has(name: string): boolean {
    return this.#given.has(name);
  }

  write(name: string, data: Uint8Array, id?: string): void {
    this.#given.set(name, { data, id });
    mkdirSync(dirname(join(this.path, name)), { recursive: true });
    writeFileSync(join(this.path, name), data, { mode: 0o755 });
  }

  async fetch(ids: readonly string[]): Promise<void> {
    for (const id of new Set(ids)) {
      const { name, data } = await this.#artifacts.get(id);
      if (this.has(basename(name))) throw new Error(`Two of the files are named ${name}. Pass one of them.`);
      this.write(basename(name), data, id);
    }
  }

  /** Stores the files that are new or changed. `ids` are those of all the artifacts that are there now, by name. */
  async store(): Promise<{ made: Artifact[]; ids: [string, string][] }> {
    const [made, ids]: [Artifact[], [string, string][]] = [[], []];
    for (const entry of readdirSync(this.path, { recursive: true, withFileTypes: true }).filter((it) => it.isFile())) {
      const path = join(entry.parentPath, entry.name);
      const [name, data] = [relative(this.path, path), readFileSync(path)];
      const before = this.#given.get(name);
      const isSame = before && data.equals(before.data);
      if (!isSame) made.push(await this.#artifacts.put({ name, data }));
      const id = isSame ? before.id : made.at(-1)?.id;
      if (id) ids.push([name, id]);
    }
    return { made, ids };
  }
}

const MOST_OUTPUT_CHARS = 100_000;

/** What the code has printed, up to a limit. */
export class Printed {
  #kept = '';
  #dropped = 0;

  add(text: string): void {
    const room = MOST_OUTPUT_CHARS - this.#kept.length;
    this.#kept += text.slice(0, room);
    this.#dropped += Math.max(text.length - room, 0);
  }

  get text(): string {
    return this.#dropped > 0 ? `${this.#kept}\n[${this.#dropped} more characters were cut]` : this.#kept;
  }

  failure(problem: string): Error {
    return new Error(`${problem}${this.text && `\nIt had printed:\n${this.text.slice(-2000)}`}`);
  }
}
