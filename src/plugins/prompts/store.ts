import { LRUCache } from 'lru-cache';
import { type Copies, COPY_LIFETIME_MS } from '../../kernel/journal/copies.ts';
import { corrupt, type Keyring, type UserKey } from '../../kernel/journal/keyring.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Release } from './release.ts';
import { promptsOwner } from './rows.ts';

type Row = { revision: number; payload: Uint8Array };

/** Prompts' texts and releases. They are sealed, so that whoever can write to the database cannot change a prompt. */
export class PromptStore {
  readonly #database: Database;
  readonly #keyring: Keyring;
  /** Texts only, which never change. An old release would undo a rollback. */
  readonly #copies: Copies | undefined;
  readonly #texts = new LRUCache<string, string>({ max: 500 });

  constructor(database: Database, keyring: Keyring, copies?: Copies) {
    this.#copies = copies;
    this.#database = database;
    this.#keyring = keyring;
  }

  #key(): Promise<UserKey> {
    return this.#keyring.keyOfOwner(promptsOwner(this.#keyring));
  }

  async names(): Promise<string[]> {
    return (await this.#database.query<{ name: string }>(sql`SELECT name FROM longrein_prompts`)).map(
      (row) => row.name,
    );
  }

  async read(name: string): Promise<{ release?: Release; revision: number }> {
    const [row] = await this.#database.query<Row>(
      sql`SELECT revision, payload FROM longrein_prompts WHERE name = ${name}`,
    );
    if (!row) return { revision: 0 };
    return { release: (await this.#key()).unsealJson<Release>(`prompt/${name}`, row.payload), revision: row.revision };
  }

  /** Applies `edit` again whenever another writer came first. Returns nothing if `edit` leaves the release alone. */
  async change(
    name: string,
    edit: (release: Release | undefined) => Release | undefined,
  ): Promise<Release | undefined> {
    for (;;) {
      const { release, revision } = await this.read(name);
      const next = edit(release);
      if (!next) return undefined;
      const payload = (await this.#key()).seal(`prompt/${name}`, JSON.stringify(next));
      const written = await this.#database.query(sql`
        INSERT INTO longrein_prompts (name, revision, payload) VALUES (${[name, revision + 1, payload]})
        ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, payload = excluded.payload
        WHERE longrein_prompts.revision = ${revision} RETURNING name`);
      if (written.length > 0) return next;
    }
  }

  /** Returns the text's id, which is the same for the same text. */
  async addText(text: string): Promise<string> {
    const id = this.#keyring.pseudonym('prompt', text);
    const payload = (await this.#key()).seal(`prompt-text/${id}`, text);
    await this.#database.query(
      sql`INSERT INTO longrein_prompt_texts (id, payload) VALUES (${[id, payload]}) ON CONFLICT (id) DO NOTHING`,
    );
    return id;
  }

  async text(id: string): Promise<string> {
    const cached = this.#texts.get(id);
    if (cached !== undefined) return cached;
    const [copies, key] = [this.#copies, await this.#key()];
    const copy = await copies?.recall(copies.name('prompt', id), key);
    const text = (copy ?? (await this.#storedText(id, key))).toString();
    if (!copy) void copies?.keep(copies.name('prompt', id), key, text, COPY_LIFETIME_MS);
    this.#texts.set(id, text);
    return text;
  }

  async #storedText(id: string, key: UserKey): Promise<Buffer> {
    const [row] = await this.#database.query<Row>(sql`SELECT payload FROM longrein_prompt_texts WHERE id = ${id}`);
    if (!row) throw corrupt(`The prompt text ${id}`);
    return key.unseal(`prompt-text/${id}`, row.payload);
  }
}
