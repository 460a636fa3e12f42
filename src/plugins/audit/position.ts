// How far a check has got. It is sealed, so that nobody without the key can move it past a change.
import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { seal, unseal } from '../../kernel/journal/cipher.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { settledUntil } from '../../kernel/stores/changes.ts';
import type { Checkpoints, Seen } from '../../kernel/stores/checkpoints.ts';
import { deleteSetting, putSetting } from '../../kernel/stores/settings.ts';

/** All that was written before `sinceMs` has been seen, and so has each checkpoint up to this one. */
export type Position = { sinceMs: number; checkpoint?: Seen };

export class SavedPosition {
  readonly #host: Host;
  readonly #name: string;
  readonly #key: KeyObject;

  constructor(host: Host, name: string) {
    this.#host = host;
    this.#name = `position/${name}`;
    this.#key = createSecretKey(createHmac('sha256', host.journal.keyring.chainKey).update('position').digest());
  }

  async read(): Promise<Position | undefined> {
    const sealed = await this.#host.journal.store.readSetting(this.#name);
    const plain = sealed && unseal(this.#key, this.#name, sealed);
    return plain && (JSON.parse(plain.toString()) as Position);
  }

  /** Where a pass that starts now will have got to. */
  async next(checkpoints: Checkpoints): Promise<Position> {
    const sinceMs = await settledUntil(this.#host.database, this.#host.journal.clock.nowMs());
    return { sinceMs, checkpoint: await checkpoints.lastBefore(sinceMs) };
  }

  /** With none, the next pass reads everything. A store that takes no writes can still be checked. */
  async save(position: Position | undefined): Promise<void> {
    const { database, runtime } = this.#host;
    const sealed = position && seal(this.#key, this.#name, JSON.stringify(position));
    await database
      .query(sealed ? putSetting(this.#name, sealed) : deleteSetting(this.#name))
      .catch((error: unknown) => {
        const message = `The next check cannot go on from this one: ${messageOf(error)}`;
        runtime.services.log({ level: 'warn', code: 'checkpoint_failed', message });
      });
  }
}
